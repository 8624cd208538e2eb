package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 64 << 20
	maxFiles    = 10_000
)

// Load reads a file and those that it includes, fills in defaults and checks
// the result. Faults in the files are returned together, as Errors.
// Expressions and schemas are checked later, by policy.Compile.
func Load(path string, use Use) (*Config, error) {
	text, err := ReadFile(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; run `proviso init` to make one, or name yours with --config", err)
	}
	if err != nil {
		return nil, err
	}
	return Parse(path, text, use)
}

// Parse is Load for a file whose text is already at hand.
func Parse(path string, text []byte, use Use) (*Config, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	c := &Config{Dir: filepath.Dir(absolute)}
	l := loader{config: c, root: c.Root(), use: use, seen: map[string]bool{absolute: true}, given: map[string]string{}}
	if l.add(path, absolute, text) {
		c.check(l.root)
	}
	if err := l.root.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// ReadFile reads a text file of at most limit bytes, as UTF-8 with no byte
// order mark.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", path, limit>>20)
	}
	return text, err
}

type loader struct {
	config *Config
	root   Place
	use    Use
	seen   map[string]bool   // files, by absolute path
	given  map[string]string // where each setting and each named entry was first given
	nodes  int               // decoded so far
}

// add decodes one file into the configuration, then those that it includes.
// It reports whether all could be read; if not, any further fault found might
// only follow from that.
func (l *loader) add(name, absolute string, text []byte) bool {
	tree, err := ParseYAML(text)
	if err != nil {
		err.File = name
		l.root.report.errors = append(l.root.report.errors, err)
		return false
	}
	l.config.sources = append(l.config.sources, source{name, text})
	d := decoder{loader: l, file: name, dir: filepath.Dir(absolute), bangs: linesWithBangs(text)}
	l.config.Include = nil
	if tree != nil {
		d.decode(tree, reflect.ValueOf(l.config).Elem(), l.root, options{})
	}
	complete := l.nodes <= maxNodes
	patterns := l.config.Include
	for i, pattern := range patterns {
		ok, err := l.include(filepath.Dir(name), pattern)
		if err != nil {
			key, _ := child(tree, "include")
			d.fail(cmp.Or(key, tree), l.root.Key("include").Index(i), "%v", err)
		}
		complete = complete && ok
	}
	l.config.Include = patterns
	return complete
}

// include adds the files that a pattern matches. A glob may match none, but a
// plain name must exist.
func (l *loader) include(dir, pattern string) (complete bool, err error) {
	names, err := glob(dir, pattern)
	if err != nil {
		return false, err
	}
	complete = true
	for _, name := range names {
		absolute, err := filepath.Abs(name)
		if err != nil {
			return false, err
		}
		if l.seen[absolute] {
			continue
		}
		if l.seen[absolute] = true; len(l.seen) > maxFiles {
			return false, fmt.Errorf("more than %d files are included; join some", maxFiles)
		}
		text, err := ReadFile(name, maxFileSize)
		if err != nil {
			return false, fmt.Errorf("%w; paths start at this file's folder", err)
		}
		complete = l.add(name, absolute, text) && complete
	}
	return complete, nil
}

// glob matches from dir, whose own name is never taken for a pattern.
func glob(dir, pattern string) ([]string, error) {
	if filepath.IsAbs(pattern) {
		dir = ""
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{filepath.Join(dir, pattern)}, nil
	}
	if strings.Contains(pattern, "**") {
		return nil, errors.New("** is not supported; give a pattern for each level, such as */*.yaml")
	}
	return filepath.Glob(filepath.Join(globEscaper.Replace(dir), pattern))
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")
