package vectors

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/vectors.json")

func TestPublishedFileIsCurrent(t *testing.T) {
	const path = "../../testdata/vectors.json"
	want := append(must(json.MarshalIndent(Build(), "", "  ")), '\n')
	if *update {
		must(0, os.WriteFile(path, want, 0o644))
	}
	if got := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("\r"), nil); !bytes.Equal(got, want) {
		t.Fatal("the file differs from Build: run go test ./internal/vectors -update")
	}
}
