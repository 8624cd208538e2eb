package rehearsal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/schema"
)

func FuzzSavedTextReadsBack(f *testing.F) {
	for _, seed := range []string{"<<", "! no: 012", "null", "\tindented\nlines\n\n", "\n", "a\u0085b\u2028", "${HOME}", "2026-01-05"} {
		f.Add(seed)
	}
	file := filepath.Join(f.TempDir(), "saved"+Suffix)
	f.Fuzz(func(t *testing.T, text string) {
		input := schema.Encode(map[string]any{text: []any{text}})
		saved, err := toYAML([]byte(`{"tests":[{"name":"saved","input":` + string(input) + `}]}`))
		if err = errors.Join(err, os.WriteFile(file, saved, 0o600)); err != nil {
			t.Fatal(err)
		}
		read, _, err := config.LoadTests(file)
		if err != nil || !bytes.Equal(canonical(read.Tests[0].Input), input) {
			t.Errorf("%q is saved as\n%s\nand read as %+v, %v", text, saved, read, err)
		}
	})
}
