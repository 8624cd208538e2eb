package gvisor

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed py/root.py
var rootMaker string

// makeRoot has the machine's Python copy itself and the imports to the user's
// cache, unless an equal copy is there, and returns that folder. Only the
// operator's choices run here, outside any sandbox, and never an agent's code.
func makeRoot(interpreter string, imports []string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is nowhere to keep Python's root: %w", err)
	}
	args := append([]string{"-I", "-B", "-c", rootMaker, filepath.Join(cache, "proviso", "python")}, imports...)
	cmd := exec.Command(interpreter, args...)
	var complaint strings.Builder
	cmd.Env, cmd.Stderr = []string{"PATH=/usr/bin:/bin"}, &complaint
	root, err := cmd.Output()
	if err != nil {
		said := strings.TrimSpace(complaint.String())
		return "", fmt.Errorf("making a root from %s: %w: %s", interpreter, err, said[strings.LastIndexByte(said, '\n')+1:])
	}
	lines := strings.Split(strings.TrimSpace(string(root)), "\n") // an import may print too
	return lines[len(lines)-1], nil
}
