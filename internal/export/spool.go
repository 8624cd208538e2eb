package export

import (
	"io"
	"os"
)

// spooled writes a segment to a temporary file, and lends that to use.
func spooled(write func(io.Writer) error, use func(*io.SectionReader) error) error {
	spool, err := os.CreateTemp("", "proviso-segment-*")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	if err := write(spool); err != nil {
		return err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(spool, 0, size))
}
