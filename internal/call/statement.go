package call

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Statement is one SQL statement whose parameters are written :name.
type Statement struct {
	// Text has $1, $2 and so on in their place, which both databases read.
	Text       string
	Parameters []string
	// Changes is true of INSERT, UPDATE, DELETE and MERGE.
	Changes bool
}

// sqlToken matches a string, a quoted name, a line comment, a cast, a word with
// or without a colon before it, the start of a longer quotation, or a character.
var sqlToken = regexp.MustCompile(`(?s)^(?:[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|` + "`[^`]*`" +
	`|--[^\r\n]*|::|:[\pL_][\pL\pN_]*|[\pL\pN_][\pL\pN_$]*(?::[\pL_])?|\$(?:[\pL_][\pL\pN_]*)?\$|\$\d|/\*|.)`)

var (
	readingVerbs  = []string{"SELECT", "VALUES", "TABLE"}
	changingVerbs = []string{"INSERT", "UPDATE", "DELETE", "MERGE"}
)

// ParseStatement finds a statement's parameters and what it does. It accepts
// only those for which the database's count of rows means what it seems to.
func ParseStatement(source string) (Statement, error) {
	var p statementParser
	for rest := source; rest != ""; {
		token, err := nextToken(rest)
		if err == nil {
			err = p.add(token)
		}
		if err != nil {
			return Statement{}, err
		}
		rest = rest[len(token):]
	}
	if p.verb == "" {
		return Statement{}, errVerb
	}
	return Statement{p.text.String(), p.parameters, slices.Contains(changingVerbs, p.verb)}, nil
}

var errVerb = errors.New("expected SELECT, INSERT, UPDATE, DELETE or MERGE, with or without WITH; the gateway begins and ends the transaction itself")

func nextToken(text string) (string, error) {
	token, closing := sqlToken.FindString(text), ""
	switch {
	case token == "'", token == `"`, token == "`", token[0] == '$' && len(token) > 1 && strings.HasSuffix(token, "$"):
		closing = token
	case token == "/*":
		closing = "*/"
	case token[0] == '$' && len(token) > 1:
		return "", errors.New("parameters have names here; write :name in place of " + token)
	default:
		return token, nil
	}
	inside, _, closed := strings.Cut(text[len(token):], closing)
	if !closed {
		return "", fmt.Errorf("a %s is never closed", token)
	}
	if token == "/*" && strings.Contains(inside+"*", "/*") {
		return "", errors.New("databases disagree on a comment inside a comment; remove one")
	}
	return token + inside + closing, nil
}

type statementParser struct {
	text           strings.Builder
	parameters     []string
	verb, previous string
	depth          int // of parentheses
	begun, ended   bool
}

func (p *statementParser) add(token string) error {
	word := strings.ToUpper(token)
	switch {
	case word == ";":
		p.ended = true
		return nil
	case strings.TrimSpace(word) == "", strings.HasPrefix(word, "--"), strings.HasPrefix(word, "/*"):
		p.text.WriteString(" ")
		return nil
	case p.ended:
		return errors.New("a capability is one statement; remove what follows the semicolon")
	case len(token) > 1 && token[0] == ':' && token != "::":
		if !slices.Contains(p.parameters, token[1:]) {
			p.parameters = append(p.parameters, token[1:])
		}
		token = fmt.Sprint("$", slices.Index(p.parameters, token[1:])+1)
	}
	p.text.WriteString(token)
	return p.follow(word)
}

// follow keeps track of the statement's structure.
func (p *statementParser) follow(word string) error {
	changing := slices.Contains(changingVerbs, word) && !slices.Contains([]string{"FOR", "KEY", "."}, p.previous)
	isVerb := changing || slices.Contains(readingVerbs, word)
	switch {
	case !p.begun && !isVerb && word != "WITH":
		return errVerb
	case word == "(":
		p.depth++
	case word == ")":
		p.depth--
	case changing && p.depth > 0:
		return fmt.Errorf("the rows of an inner %s are not counted; make it the statement itself", word)
	case isVerb && p.depth == 0 && p.verb == "":
		p.verb = word
	}
	p.begun, p.previous = true, word
	return nil
}
