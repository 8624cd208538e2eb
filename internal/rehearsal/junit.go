package rehearsal

import (
	"encoding/xml"
	"io"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with detail's text under each failure.
func (r *Report) WriteJUnit(w io.Writer, detail func(Result) string) error {
	suite := junitSuite{Name: "proviso", Tests: len(r.Cases), Failures: r.Failed}
	for _, result := range r.Cases {
		c := junitCase{Name: result.Name, Class: result.File, File: result.File, Line: result.Line}
		if result.Failure != "" {
			c.Failure = &junitFailure{result.Failure, detail(result)}
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
