package export

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/proviso/proviso/internal/audit"
)

// A feed appends the log to a file that something else ships and may rotate, so
// it keeps its place in a file of its own. A crash repeats lines and loses none.
type feed struct {
	path, cursor string
	head         string
}

func (f *feed) Size() int64 { return audit.SizeOf(f.head) }

// Check starts the feed over if the log is no longer the one that it followed.
// It proves nothing, since its place is kept beside the database.
func (f *feed) Check(ctx context.Context, s Source) error {
	if f.head == "" {
		kept, err := os.ReadFile(f.cursor)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		f.head = string(kept)
	}
	_, err := audit.PrefixOf(ctx, s.Store, f.head)
	if _, diverged := errors.AsType[*audit.Diverged](err); diverged || f.Size() == 0 {
		f.head, err = "", nil
	}
	return err
}

func (f *feed) Sync(ctx context.Context, s Source) error {
	if err := errors.Join(f.Check(ctx, s), os.MkdirAll(filepath.Dir(f.cursor), 0o700)); err != nil {
		return err
	}
	return s.each(ctx, f.head, func(_ int64, end string, write func(io.Writer) error) error {
		if err := f.append(write); err != nil {
			return err
		}
		f.head = end
		return os.WriteFile(f.cursor, []byte(end), 0o600)
	})
}

// append spools the segment first, so that nothing is shipped unless all of it verifies.
func (f *feed) append(write func(io.Writer) error) error {
	return spooled(write, func(segment *io.SectionReader) error {
		file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
		if err != nil {
			return err
		}
		info, err := file.Stat()
		regular := err == nil && info.Mode().IsRegular()
		if regular && endsMidLine(f.path, info.Size()) {
			_, err = file.WriteString("\n")
		}
		if err == nil {
			_, err = io.Copy(file, segment)
		}
		if err == nil && regular {
			err = file.Sync()
		}
		return errors.Join(err, file.Close())
	})
}

// endsMidLine finds the line that a crash or a full disk cut off.
func endsMidLine(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	_, err = file.ReadAt(last[:], size-1)
	return err == nil && last[0] != '\n'
}
