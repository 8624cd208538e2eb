package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/testbed"
	"github.com/proviso/proviso/permit"
)

// A permittedWrite is a request as it reached the shop.
type permittedWrite struct {
	Token  string `json:"token"`
	Method string `json:"method"`
	Path   string `json:"path"`
	Body   string `json:"body"`
}

func overhear(r *http.Request) *permittedWrite {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return &permittedWrite{r.Header.Get(permit.Header), r.Method, r.RequestURI, string(body)}
}

func overhearWrites(b *testbed.Bed) *atomic.Pointer[permittedWrite] {
	last := new(atomic.Pointer[permittedWrite])
	b.InterceptWrites(func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		last.Store(overhear(r))
		shop.ServeHTTP(w, r)
	})
	return last
}

// wantBypassRefused has the shop's own token, and a write that was just made.
func wantBypassRefused(b *testbed.Bed, target string, sent permittedWrite) {
	b.T.Helper()
	for want, try := range map[string]struct{ token, body string }{
		"missing": {"", sent.Body}, "wrong_body": {sent.Token, `{"cents":20000}`}, "reused": {sent.Token, sent.Body},
	} {
		req, err := http.NewRequest(sent.Method, target+sent.Path, strings.NewReader(try.body))
		b.Must(err)
		req.Header = http.Header{"Authorization": {"Bearer " + testbed.ShopToken}, permit.Header: {try.token}}
		resp, err := http.DefaultClient.Do(req)
		b.Must(err)
		var refusal permit.Error
		b.Must(json.NewDecoder(resp.Body).Decode(&refusal))
		if b.Must(resp.Body.Close()); resp.StatusCode != 401 || refusal.Code != want {
			b.T.Errorf("got %d %+v, want %s", resp.StatusCode, refusal, want)
		}
	}
}

func TestTheProxyCommandChecksPermitsForANaiveShop(t *testing.T) {
	t.Parallel()
	b, address := testbed.New(t, ""), testbed.FreeAddress(t)
	b.Edit(b.ShopURL, "http://"+address).Start()
	proxy := b.Command("proxy", "--listen", address, "--target", b.ShopURL, "--gateway", "shop-gateway", "--upstream", "shop", "--jwks", b.URL+"/.well-known/jwks.json")
	proxy.Stderr = t.Output()
	b.Must(proxy.Start())
	defer func() { _, _ = proxy.Process.Kill(), proxy.Wait() }()
	testbed.Eventually(t, "the proxy listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	last := overhearWrites(b)
	b.Want(proviso.Succeeded)(b.Agent("support-bot", "alice").Submit(t.Context(), testbed.Refund("A1", 1000)))
	wantBypassRefused(b, "http://"+address, *last.Load())
	b.WantPaid(1000)
}

func TestASafeRetryPassesAShopThatChecksPermits(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, "")
	b.Edit("timeout: 10s", "timeout: 10s\n      idempotency: {header: Idempotency-Key, for: 1h}").Start()
	b.Must(b.Shop.RequirePermits("shop-gateway", b.URL))
	b.InterceptWrites(func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		b.Intercept(nil)
		testbed.PayAndHangUp(w, r, shop)
	})
	agent := b.Agent("support-bot", "alice")
	action, err := agent.Submit(t.Context(), testbed.Refund("A1", 1000))
	b.Must(err)
	wantReceipt(b, b.Want(proviso.Succeeded)(agent.Wait(t.Context(), action.ID)))
	b.WantPaid(1000)
}
