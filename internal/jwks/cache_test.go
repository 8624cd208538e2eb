package jwks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func member(id string) string {
	return fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo","kid":%q}`, id)
}

// A source publishes one key, or is down if it has none.
type source struct {
	id      atomic.Value
	fetches atomic.Int32
}

func (s *source) load(context.Context) ([]byte, error) {
	s.fetches.Add(1)
	id := s.id.Load().(string)
	time.Sleep(10 * time.Millisecond)
	if id == "" {
		return nil, errors.New("down")
	}
	return []byte(`{"keys":[` + member(id) + `]}`), nil
}

func withCache(t *testing.T, test func(t *testing.T, s *source, want func(id, outcome string))) {
	synctest.Test(t, func(t *testing.T) {
		s := new(source)
		s.id.Store("a")
		cache := NewCache(s.load, time.Minute)
		test(t, s, func(id, want string) {
			t.Helper()
			got := "unknown"
			if keys, err := cache.Find(t.Context(), id); errors.Is(err, ErrUnavailable) {
				got = "unavailable"
			} else if len(keys) > 0 {
				got = "found"
			}
			if got != want {
				t.Errorf("key %s is %s, want %s", id, got, want)
			}
		})
		time.Sleep(time.Minute) // for a fetch in the background
	})
}

func TestUnknownKeysCauseFewFetchesAndDoNotHideANewOne(t *testing.T) {
	withCache(t, func(t *testing.T, s *source, want func(id, outcome string)) {
		var wg sync.WaitGroup
		for i := range 1000 {
			wg.Go(func() { want(fmt.Sprint("junk", i), "unknown") })
			time.Sleep(10 * time.Millisecond)
		}
		s.id.Store("b")
		want("b", "found")
		wg.Wait()
		if n := s.fetches.Load(); n > fetchBurst+6 {
			t.Errorf("%d fetches in 10 seconds", n)
		}
	})
}

func TestACrowdOfUnknownKeysIsBoundedAndDelaysNoKnownOne(t *testing.T) {
	withCache(t, func(_ *testing.T, _ *source, want func(id, outcome string)) {
		want("a", "found")
		for range maxWaiting {
			go want("junk", "unknown")
		}
		synctest.Wait()
		want("junk", "unavailable")
		want("a", "found")
	})
}

func TestAKeyPublishedDuringAFetchIsFound(t *testing.T) {
	withCache(t, func(_ *testing.T, s *source, want func(id, outcome string)) {
		go want("a", "found")
		time.Sleep(5 * time.Millisecond)
		s.id.Store("b")
		want("b", "found")
	})
}

func TestAWithdrawnKeyLapses(t *testing.T) {
	withCache(t, func(t *testing.T, s *source, want func(id, outcome string)) {
		want("a", "found")
		s.id.Store("b")
		if want("a", "found"); s.fetches.Load() != 1 {
			t.Error("the key was not cached")
		}
		time.Sleep(time.Minute)
		want("a", "unknown")
	})
}

func TestAnOutage(t *testing.T) {
	withCache(t, func(t *testing.T, s *source, want func(id, outcome string)) {
		want("a", "found")
		s.id.Store("")
		time.Sleep(time.Hour)
		for range 100 {
			want("a", "found")
			want("b", "unavailable")
		}
		if n := s.fetches.Load(); n > 1+fetchBurst {
			t.Errorf("%d fetches", n)
		}
		time.Sleep(maxStale)
		want("a", "unavailable")
		s.id.Store("a")
		want("a", "found")
	})
}

func TestParseKeepsOnlyPublicSigningKeys(t *testing.T) {
	others := `{"kty":"oct","k":"c2VjcmV0"},{"kty":"AKP","pub":"x"},7,` + strings.Replace(member("e"), "{", `{"use":"enc",`, 1)
	if keys, err := Parse([]byte("\ufeff{\"keys\":[\r\n" + others + "," + member("a") + "]}")); err != nil || len(keys) != 1 || keys[0].KeyID != "a" {
		t.Errorf("%v, %v", keys, err)
	}
	for _, bad := range []string{"", "<html>", "{}", `{"keys":[` + others + `]}`} {
		if _, err := Parse([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestGetRefusesRedirectsAndLongReplies(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		_, _ = w.Write(make([]byte, MaxSize+1))
	}))
	defer server.Close()
	for path, want := range map[string]string{"/moved": "status 302", "/": "more than"} {
		if _, err := Get(t.Context(), nil, server.URL+path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
