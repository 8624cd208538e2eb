package permit_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/proviso/proviso/internal/vectors"
	"github.com/proviso/proviso/permit"
)

var file = vectors.Build()

func config(t testing.TB) permit.Config {
	keys, err := permit.ParseKeys(file.JWKS)
	if err != nil {
		t.Fatal(err)
	}
	return permit.Config{
		Gateway: file.Gateway, Upstream: file.Upstream, Keys: keys, Store: new(permit.MemoryStore),
		Now: func() time.Time { return time.Unix(file.Now, 0) },
	}
}

func verifier(t testing.TB, c permit.Config) *permit.Verifier {
	v, err := permit.New(c)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func request(c vectors.Case) *http.Request {
	r := httptest.NewRequest(c.Request.Method, c.Request.Path, strings.NewReader(c.Request.Body))
	r.Header.Set(permit.Header, c.Token)
	return r
}

func code(err error) string {
	if refusal, ok := errors.AsType[*permit.Error](err); ok {
		return refusal.Code
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func TestPermitVectors(t *testing.T) {
	for _, c := range file.Permits {
		t.Run(c.Name, func(t *testing.T) {
			v := verifier(t, config(t))
			if c.After != nil {
				if _, err := v.Verify(request(*c.After)); err != nil {
					t.Fatal(err)
				}
			}
			reached, w := false, httptest.NewRecorder()
			v.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				reached = true
				body, _ := io.ReadAll(r.Body)
				if p := permit.FromContext(r.Context()); string(body) != c.Request.Body || p.Retry != c.Retry || p.Action != "act_1" || p.Approvers[0] != "mia" {
					t.Errorf("the handler got %q and %+v", body, p)
				}
			})).ServeHTTP(w, request(c))
			var problem permit.Error
			_ = json.Unmarshal(w.Body.Bytes(), &problem)
			if reached != (c.Error == "") || problem.Code != c.Error || !reached && (w.Code != 401 || problem.Detail == "") {
				t.Errorf("reached %v, status %d, %s; want %q", reached, w.Code, w.Body, c.Error)
			}
		})
	}
}

func TestReceiptVectors(t *testing.T) {
	for _, c := range file.Receipts {
		receipt, err := permit.VerifyReceipt(t.Context(), config(t).Keys, file.Gateway, c.Token)
		if code(err) != c.Error || err == nil && (receipt.Outcome != "succeeded" || receipt.LogIndex != 41 || *receipt.Amount != 6000) {
			t.Errorf("%s: %+v, %v; want %q", c.Name, receipt, err, c.Error)
		}
	}
}

func TestOnePermitAtOnceIsUsedOnce(t *testing.T) {
	v := verifier(t, config(t))
	var passed atomic.Int32
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			if _, err := v.Verify(request(file.Permits[0])); err == nil {
				passed.Add(1)
			}
		})
	}
	wg.Wait()
	if passed.Load() != 1 {
		t.Errorf("%d uses passed", passed.Load())
	}
}

type brokenStore struct{}

func (brokenStore) Claim(context.Context, string, string, time.Time) (string, error) {
	return "", errors.New("redis://secret is down")
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestRefusalsBeyondTheToken(t *testing.T) {
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	for name, c := range map[string]struct {
		change func(*permit.Config, *http.Request)
		status int
	}{
		"store down":  {func(c *permit.Config, _ *http.Request) { c.Store = brokenStore{} }, 503},
		"store full":  {func(c *permit.Config, _ *http.Request) { c.Store = &permit.MemoryStore{MaxEntries: 1} }, 503},
		"keys down":   {func(c *permit.Config, _ *http.Request) { c.Keys = permit.RemoteKeys(down.URL, nil) }, 503},
		"long body":   {func(c *permit.Config, _ *http.Request) { c.MaxBody = 5 }, 413},
		"cut body":    {func(_ *permit.Config, r *http.Request) { r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)) }, 400},
		"two permits": {func(_ *permit.Config, r *http.Request) { r.Header.Add(permit.Header, "x") }, 401},
		"stripped prefix": {func(c *permit.Config, r *http.Request) {
			c.Prefix, r.RequestURI = "/orders/", "/7/refunds"
		}, 204},
		"body slower than the permit": {func(c *permit.Config, r *http.Request) {
			now, body := c.Now(), r.Body
			c.Now = func() time.Time { return now }
			r.Body = io.NopCloser(readerFunc(func(p []byte) (int, error) { now = now.Add(time.Minute); return body.Read(p) }))
		}, 401},
	} {
		settings, r, w := config(t), request(file.Permits[0]), httptest.NewRecorder()
		c.change(&settings, r)
		verifier(t, settings).Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(204) })).ServeHTTP(w, r)
		if w.Code != c.status || strings.Contains(w.Body.String(), "secret") {
			t.Errorf("%s: %d %s", name, w.Code, w.Body)
		}
	}
}

func TestARefusedRequestDoesNotSpendThePermit(t *testing.T) {
	v, changed := verifier(t, config(t)), request(file.Permits[0])
	changed.Body = http.NoBody
	_, first := v.Verify(changed)
	if _, second := v.Verify(request(file.Permits[0])); code(first) != "wrong_body" || second != nil {
		t.Errorf("%v, then %v", first, second)
	}
}

func TestAStoreIsRequired(t *testing.T) {
	c := config(t)
	c.Store = nil
	if _, err := permit.New(c); err == nil {
		t.Error("a verifier was made without one")
	}
}

func TestMemoryStoreForgetsOnlyWhatIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(permit.MemoryStore)
		claim := func(key string, life time.Duration) string {
			earlier, _ := store.Claim(t.Context(), key, "v", time.Now().Add(life))
			return earlier
		}
		claim("short", time.Minute)
		claim("long", time.Hour)
		time.Sleep(2 * time.Minute)
		if claim("short", 0) != "" || claim("long", 0) != "v" {
			t.Error("the wrong entry was swept")
		}
	})
}

func FuzzVerify(f *testing.F) {
	for _, c := range file.Permits {
		f.Add(c.Token)
	}
	f.Fuzz(func(t *testing.T, token string) {
		p, err := verifier(t, config(t)).Verify(request(vectors.Case{Token: token, Request: file.Permits[0].Request}))
		if err == nil && (p.Action != "act_1" || p.Agent != file.Agent) {
			t.Fatalf("accepted %+v", p)
		}
	})
}
