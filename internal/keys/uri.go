package keys

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	uriStart = regexp.MustCompile(`^(?i:pkcs11:|[a-z][a-z0-9+.-]+://)`)
	pinValue = regexp.MustCompile(`(?i);[^;]*pin.*`)
)

// IsURI reports whether s names a key by URI, and not by its file's path.
func IsURI(s string) bool { return uriStart.MatchString(s) }

// Redact returns uri without the parts that can hold a secret.
func Redact(uri string) string {
	if !IsURI(uri) {
		return uri
	}
	uri, _, _ = strings.Cut(uri, "?")
	scheme, rest, _ := strings.Cut(uri, ":")
	return scheme + ":" + strings.TrimPrefix(pinValue.ReplaceAllString(";"+rest, ""), ";")
}

// A location is a key's URI taken apart.
type location struct {
	path    string
	options map[string]string
	dir     string // where the relative paths in options start
}

// attributes reads the name=value pairs of a URI. An unknown name is an error:
// a misspelt one would otherwise select another key, or drop a protection.
// Errors quote nothing of s, which can hold a PIN.
func attributes(s, separator string, known ...string) (map[string]string, error) {
	found := map[string]string{}
	for pair := range strings.SplitSeq(s, separator) {
		if pair == "" {
			continue
		}
		name, escaped, _ := strings.Cut(pair, "=")
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the URI has an unknown attribute: those joined by %q are %s", separator, strings.Join(known, ", "))
		}
		value, err := url.PathUnescape(escaped)
		if err != nil || value == "" || found[name] != "" {
			return nil, fmt.Errorf("give %s one value, with any %% in it written as %%25", name)
		}
		found[name] = value
	}
	return found, nil
}

// secretFile returns the one line in a file that holds a PIN or a token.
func (l location) secretFile(path string) (string, error) {
	data, err := os.ReadFile(resolve(path, l.dir))
	if err != nil {
		return "", err
	}
	secret := strings.Trim(string(data), "\ufeff\r\n")
	if secret == "" {
		return "", errors.New(path + " is empty")
	}
	return secret, nil
}
