package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/proviso/proviso/internal/store"
	"github.com/proviso/proviso/internal/testbed"
)

// A tab is Chromium, in front of a bed's console.
type tab struct {
	bed *testbed.Bed
	ctx context.Context
}

// openTab starts a browser that can reach nothing but loopback, or skips the test.
func openTab(bed *testbed.Bed) *tab {
	bed.T.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		bed.T.Skip("needs chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "no-proxy-server"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, _ = chromedp.NewContext(ctx)
	bed.T.Cleanup(func() { _ = chromedp.Cancel(ctx); stop(); cancel() })
	b := &tab{bed, ctx}
	b.do(chromedp.EmulateViewport(375, 812))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.bed.T.Helper()
	b.bed.Must(chromedp.Do(b.ctx, steps...))
}

// load does steps that lead to another page, and returns its status.
func (b *tab) load(steps ...chromedp.Action[chromedp.Void]) int {
	b.bed.T.Helper()
	resp, err := chromedp.RunResponse(b.ctx, steps...)
	b.bed.Must(err)
	return int(resp.Status)
}

func (b *tab) open(path string) int {
	b.bed.T.Helper()
	return b.load(chromedp.Navigate(b.bed.URL + path))
}

// press clicks the button or link with this label, and waits for the next page.
func (b *tab) press(label string) int {
	b.bed.T.Helper()
	return b.load(clickOn(label))
}

func clickOn(label string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(fmt.Sprintf(`(//button | //a)[normalize-space() = %q]`, label))
}

func (b *tab) fill(name, text string) {
	b.bed.T.Helper()
	b.do(chromedp.SendKeys(fmt.Sprintf(`(//*[@name = %q])[1]`, name), text))
}

func (b *tab) signIn(person string) {
	b.bed.T.Helper()
	token, _ := b.bed.Token(store.PersonToken, "", person)
	b.open("/sign-in")
	b.fill("token", token)
	b.press("Sign in")
}

func evaluate[T any](b *tab, script string) T {
	b.bed.T.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	b.bed.Must(err)
	return value
}

// shows requires the page to show these texts now.
func (b *tab) shows(texts ...string) {
	b.bed.T.Helper()
	wantContains(b.bed.T, evaluate[string](b, "document.body.innerText"), texts...)
}

// awaits waits for the page to come to show a text, and to take decisions.
func (b *tab) awaits(text string) {
	b.bed.T.Helper()
	ready := fmt.Sprintf(`!!document.body?.innerText.includes(%q) && !document.body.matches(".guarded")`, text)
	testbed.Eventually(b.bed.T, "the page shows "+text, func() bool {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](ready)) // it fails between two pages
		return err == nil && shown
	})
}

// A visitor uses the console without a browser, and follows no redirect.
type visitor struct {
	bed           *testbed.Bed
	client        *http.Client
	csrf, tokenID string
}

func newVisitor(bed *testbed.Bed) *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{bed: bed, client: &http.Client{
		Jar: jar, Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func signedIn(bed *testbed.Bed, person string) *visitor {
	bed.T.Helper()
	v := newVisitor(bed)
	var token string
	token, v.tokenID = bed.Token(store.PersonToken, "", person)
	v.want(http.StatusSeeOther, v.post("/sign-in", "token", token))
	v.csrf = regexp.MustCompile(`name="csrf" value="([^"]+)"`).FindStringSubmatch(v.page("/"))[1]
	return v
}

func (v *visitor) send(method, path string, form url.Values, header ...string) rawReply {
	v.bed.T.Helper()
	req, err := http.NewRequest(method, v.bed.URL+path, strings.NewReader(form.Encode()))
	v.bed.Must(err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := v.client.Do(req)
	v.bed.Must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	v.bed.Must(err)
	return rawReply{resp.StatusCode, resp.Header, string(body)}
}

func (v *visitor) get(path string) rawReply { return v.send(http.MethodGet, path, nil) }

// post sends a form, given as names and values, with the session's CSRF token.
func (v *visitor) post(path string, pairs ...string) rawReply {
	form := url.Values{"csrf": {v.csrf}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return v.send(http.MethodPost, path, form)
}

func (v *visitor) want(status int, reply rawReply) rawReply {
	v.bed.T.Helper()
	if reply.status != status {
		v.bed.T.Fatalf("got %d, want %d:\n%s", reply.status, status, reply.body)
	}
	return reply
}

func (v *visitor) page(path string) string {
	v.bed.T.Helper()
	return v.want(http.StatusOK, v.get(path)).body
}

func wantLacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// withReasonInSummary lets the agent's words into the line that people read first.
func withReasonInSummary(bed *testbed.Bed) {
	bed.Edit(`" on order " + facts.order.id'`, `" on order " + facts.order.id + ": " + input.reason'`)
}

// tallied waits until the console's counts have caught up with the log.
func tallied(bed *testbed.Bed) {
	bed.T.Helper()
	size, err := bed.Store().Size(bed.T.Context())
	bed.Must(err)
	testbed.Eventually(bed.T, "the log is tallied", func() bool {
		next, err := bed.Store().Tallied(bed.T.Context())
		return err == nil && next >= size
	})
}
