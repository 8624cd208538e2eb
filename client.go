package proviso

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/proviso/proviso/internal/jws"
)

// maxReply bounds what the client reads of one reply.
const maxReply = 64 << 20

// A Client talks to one gateway as one agent or person. It is safe for
// concurrent use.
type Client struct {
	// HTTPClient sends the requests. The default follows no redirects.
	HTTPClient *http.Client

	base   *url.URL
	signer *jws.Signer
	mu     sync.Mutex // guards the discovery of creds.Agent and creds.Audience
	creds  Credentials
}

// NewClient returns a client of the gateway at baseURL.
func NewClient(baseURL string, creds Credentials) (*Client, error) {
	base, err := url.Parse(strings.TrimRight(baseURL, "/"))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the gateway's URL must look like http://127.0.0.1:8700")
	}
	if (creds.Key == nil) == (creds.Token == "") {
		return nil, errors.New("give either a key or a token")
	}
	c := &Client{base: base, creds: creds, HTTPClient: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if creds.Key != nil {
		if c.signer, err = jws.NewSigner(creds.Key, jws.TypeRequest); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// do sends one authenticated request and decodes its reply into a new T.
func do[T any](ctx context.Context, c *Client, method, path string, in any) (*T, error) {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if err := c.Authorize(req, body); err != nil {
		return nil, err
	}
	return exchange[T](c, req)
}

// exchange tells a value from a problem by its media type, not its status: a
// denied action comes with a 403.
func exchange[T any](c *Client, req *http.Request) (*T, error) {
	resp, err := c.HTTPClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return nil, err
	}
	var head struct{ ID string }
	switch mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";"); {
	case mediaType == "application/problem+json":
		problem := new(Problem)
		if err := json.Unmarshal(data, problem); err != nil {
			return nil, err
		}
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		problem.RetryAfter = time.Duration(seconds) * time.Second
		return nil, problem
	case mediaType != "application/json",
		resp.StatusCode >= 300 && (json.Unmarshal(data, &head) != nil || head.ID == ""):
		return nil, fmt.Errorf("%s answered %s, and not as a Proviso gateway does", c.base.Host, resp.Status)
	}
	out := new(T)
	if err := json.Unmarshal(data, out); err != nil {
		return nil, err
	}
	return out, nil
}
