package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/proviso/proviso/permit"
)

// A wiretap overhears the writes on their way to the shop, token and all.
type wiretap struct {
	shop http.Handler
	last atomic.Pointer[overheard]
}

type overheard struct {
	url    string
	header http.Header
	body   []byte
}

func (t *wiretap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body) // the shop refuses a body that was cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		t.last.Store(&overheard{"http://" + r.Host + r.RequestURI, r.Header.Clone(), body})
	}
	t.shop.ServeHTTP(w, r)
}

// bypassRefused must soon follow an act that pays a refund, whose permit it misuses.
func bypassRefused(ctx context.Context, s *stage) error {
	s.printf("   Someone overhears the last refund on its way to the shop, with the shop's token.\n")
	sent := s.tap.last.Load()
	if sent == nil {
		return errors.New("no refund has been sent")
	}
	direct := sent.header.Clone()
	direct.Del(permit.Header)
	for _, try := range []struct {
		what, code string
		header     http.Header
		body       []byte
	}{
		{"they call the shop with the token alone", "missing", direct, sent.body},
		{"they change the amount under its permit", "wrong_body", sent.header, []byte(`{"cents":1000000}`)},
		{"they send it again, byte for byte", "reused", sent.header, sent.body},
	} {
		refusal, err := askShop(ctx, overheard{sent.url, try.header, try.body})
		if err != nil {
			return err
		}
		if refusal.Code != try.code {
			return fmt.Errorf("expected the shop to refuse with %s, and got %q", try.code, refusal.Code)
		}
		s.line(try.what, fmt.Sprintf("the shop refuses: %d %s", refusal.Status, refusal.Code))
	}
	return nil
}

func askShop(ctx context.Context, write overheard) (refusal permit.Error, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, write.url, bytes.NewReader(write.body))
	if err != nil {
		return refusal, err
	}
	req.Header, req.Close = write.header, true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return refusal, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&refusal)
	return refusal, err
}
