package pgtest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// A Relay stands before a real server, and breaks a connection at a chosen statement.
type Relay struct {
	// URL is the database's, through the relay.
	URL string

	next atomic.Pointer[cut]
}

type cut struct {
	at      []byte
	deliver bool
}

// NewRelay serves until the test ends.
func NewRelay(t testing.TB, database string) *Relay {
	t.Helper()
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	server, query := u.Host, u.Query()
	query.Set("sslmode", "disable")
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	r := &Relay{URL: u.String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client, server)
		}
	}()
	return r
}

// CutBefore drops the next message that holds text, and its connection.
func (r *Relay) CutBefore(text string) { r.next.Store(&cut{at: []byte(text)}) }

// CutAfter lets the server act on the next message that holds text, and breaks
// the connection in place of its reply.
func (r *Relay) CutAfter(text string) { r.next.Store(&cut{at: []byte(text), deliver: true}) }

func (r *Relay) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var muted atomic.Bool
	go func() {
		defer client.Close()
		forward(client, server, func([]byte) bool { return !muted.Load() })
	}()
	forward(server, client, func(message []byte) bool {
		c := r.next.Load()
		if c == nil || !bytes.Contains(message, c.at) || !r.next.CompareAndSwap(c, nil) {
			return true
		}
		muted.Store(true)
		return c.deliver
	})
}

func forward(to io.Writer, from io.Reader, pass func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
