// Package export copies the log out of the database's reach, reads such copies,
// and checks the database against them.
package export

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/store"
)

const (
	// segmentEntries is the most that one segment holds, unless no checkpoint lies that near.
	segmentEntries = 20_000
	maxLine        = 1 << 30 // the largest text that either database stores
)

// A line is an entry, a checkpoint over all the entries before it, or the policy
// of those that follow.
type line struct {
	Index   int64          `json:"index"`
	Hash    []byte         `json:"hash"`
	Entry   jsontext.Value `json:"entry"`
	Payload jsontext.Value `json:"payload"`
	Erased  int64          `json:"erased"`

	Checkpoint string         `json:"checkpoint"`
	Policy     jsontext.Value `json:"policy"`
}

func (l *line) record() store.Record {
	return store.Record{Index: l.Index, Hash: l.Hash, Entry: l.Entry, Payload: l.Payload, Erased: l.Erased, Exported: true}
}

// appendRecord writes the entry and the payload as the very bytes that were hashed.
func appendRecord(b []byte, r store.Record) []byte {
	b = strconv.AppendInt(append(b, `{"index":`...), r.Index, 10)
	b = base64.StdEncoding.AppendEncode(append(b, `,"hash":"`...), r.Hash)
	b = append(append(b, `","entry":`...), r.Entry...)
	if r.Payload != nil {
		b = append(append(b, `,"payload":`...), r.Payload...)
	} else if r.Erased != 0 {
		b = strconv.AppendInt(append(b, `,"erased":`...), r.Erased, 10)
	}
	return append(b, "}\n"...)
}

// A Source is a store's log, as an export is to have it.
type Source struct {
	Store    store.Reader
	Payloads bool
	Progress audit.Progress
}

// next returns the checkpoint that ends the segment after size entries, or one of size 0.
func (s Source) next(ctx context.Context, size int64) (store.Checkpoint, error) {
	c, err := s.Store.CheckpointUpTo(ctx, size+segmentEntries)
	if err != nil || c.Size > size {
		return c, err
	}
	further, err := s.Store.Checkpoints(ctx, size, 1)
	return append(further, store.Checkpoint{})[0], err
}

// write writes the segment from the end of a prefix to a checkpoint. The
// checkpoint comes last, and only if the entries are those that it covers.
func (s Source) write(ctx context.Context, to io.Writer, prefix *audit.Prefix, end store.Checkpoint) error {
	w, policies := bufio.NewWriterSize(to, 64<<10), map[string]bool{}
	total, err := s.Store.Size(ctx)
	if err != nil {
		return err
	}
	err = prefix.Extend(ctx, s.Store, end, s.Payloads, func(e audit.Entry, r store.Record) error {
		if s.Payloads && e.Type == audit.Policy && !policies[e.Policy] {
			document, err := s.Store.Policy(ctx, e.Policy)
			if err != nil {
				return fmt.Errorf("policy %s: %w", e.Policy, err)
			}
			policies[e.Policy] = true
			fmt.Fprintf(w, "{\"policy\":%s}\n", document)
		}
		s.Progress.Report("entries", r.Index+1, total)
		_, err := w.Write(appendRecord(w.AvailableBuffer(), r))
		return err
	})
	if err != nil {
		return err
	}
	quoted, err := jsontext.AppendQuote(nil, end.Note)
	fmt.Fprintf(w, "{\"checkpoint\":%s}\n", quoted)
	return errors.Join(err, w.Flush())
}

// each passes on the segments that follow a checkpoint, as far as the log was
// signed when it began. Each must be written before put returns.
func (s Source) each(ctx context.Context, after string, put func(start int64, end string, write func(io.Writer) error) error) error {
	prefix, err := audit.PrefixOf(ctx, s.Store, after)
	if err != nil {
		return err
	}
	last, err := s.Store.LastCheckpoint(ctx)
	for err == nil && prefix.Size() < last.Size {
		var end store.Checkpoint
		if end, err = s.next(ctx, prefix.Size()); err != nil || end.Size == 0 {
			break
		}
		err = put(prefix.Size(), end.Note, func(w io.Writer) error { return s.write(ctx, w, prefix, end) })
	}
	return err
}

// Dump writes the whole signed log as JSON lines, and returns how many entries that is.
func (s Source) Dump(ctx context.Context, w io.Writer) (size int64, err error) {
	err = s.each(ctx, "", func(_ int64, end string, write func(io.Writer) error) error {
		size = audit.SizeOf(end)
		return write(w)
	})
	return size, err
}

// errGarbled marks a line that is not one of an export.
var errGarbled = errors.New("it is cut off or garbled")

// readLines reads a file or a segment, however its lines have come to end. Its
// errors name the line.
func readLines(name string, r io.Reader, visit func(*line) error) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		l, err := new(line), errGarbled
		if json.Unmarshal(lines.Bytes(), l) == nil && l.kinds() == 1 {
			err = visit(l)
		} else if lines.Err() != nil { // the read broke off, which says nothing about the export
			break
		}
		if err != nil {
			return &located{name, n, err}
		}
	}
	return lines.Err()
}

func (l *line) kinds() (n int) {
	for _, is := range []bool{l.Entry != nil, l.Checkpoint != "", l.Policy != nil} {
		if is {
			n++
		}
	}
	return n
}

// located is an error at a line of an export.
type located struct {
	name string
	line int
	err  error
}

func (e *located) Error() string { return fmt.Sprintf("%s:%d: %v", e.name, e.line, e.err) }
func (e *located) Unwrap() error { return e.err }
