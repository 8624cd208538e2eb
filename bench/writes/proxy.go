package writes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/proviso/proviso/bench/rig"
)

// proxyVariable names the shop, and makes this program the baseline proxy.
const proxyVariable = "PROVISO_BENCH_PROXY"

// ServeIfProxy never returns in a process that was started as the baseline: a
// plain Go proxy that makes the gateway's two upstream calls and nothing else.
func ServeIfProxy() {
	shopURL := os.Getenv(proxyVariable)
	if shopURL == "" {
		return
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	call := func(method, path string, body []byte) ([]byte, error) {
		req, err := http.NewRequest(method, shopURL+path, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		req.Header.Set("Authorization", "Bearer "+rig.ShopToken)
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		if resp.StatusCode/100 != 2 {
			return nil, fmt.Errorf("the shop answered %s", resp.Status)
		}
		return io.ReadAll(resp.Body)
	}
	refund := func(body io.Reader) ([]byte, error) {
		var req struct{ Input refundInput }
		if err := json.NewDecoder(body).Decode(&req); err != nil {
			return nil, err
		}
		order := "/orders/" + url.PathEscape(req.Input.Order)
		if _, err := call(http.MethodGet, order, nil); err != nil {
			return nil, err
		}
		input, _ := json.Marshal(req.Input)
		return call(http.MethodPost, order+"/refunds", input)
	}
	server := &http.Server{Addr: os.Getenv("PROVISO_LISTEN"), ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := refund(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write(result)
	})}
	fmt.Fprintln(os.Stderr, server.ListenAndServe())
	os.Exit(1)
}
