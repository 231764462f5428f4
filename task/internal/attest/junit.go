package attest

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// tally counts the tests in JUnit reports.
type tally struct {
	passed, failed int
	// retried counts the failed attempts of tests that are listed again as passed.
	retried int
}

// failures forgives retried attempts only if the runner did, since two different tests may share a name.
func (t tally) failures(exitCode int) int {
	if exitCode == 0 {
		return t.failed
	}
	return t.failed + t.retried
}

// suite is a <testsuites> or <testsuite> element.
type suite struct {
	XMLName  xml.Name
	Tests    uint32     `xml:"tests,attr"`
	Failures *uint32    `xml:"failures,attr"` // nil if the suite states no totals
	Errors   uint32     `xml:"errors,attr"`
	Skipped  int32      `xml:"skipped,attr"`
	Comments string     `xml:",comment"`
	Suites   []suite    `xml:"testsuite"`
	Cases    []testCase `xml:"testcase"`
}

// statedFailures is the suite's own total of failures and errors.
func (s suite) statedFailures() int {
	if s.Failures == nil {
		return int(s.Errors)
	}
	return int(*s.Failures) + int(s.Errors)
}

type testName struct {
	Class string `xml:"classname,attr"`
	Name  string `xml:"name,attr"`
	File  string `xml:"file,attr"`
}

type testCase struct {
	testName
	Status  string    `xml:"status,attr"`
	Failure *struct{} `xml:"failure"`
	Error   *struct{} `xml:"error"`
	Skipped *struct {
		Type string `xml:"type,attr"`
	} `xml:"skipped"`
}

// nodeTotal matches the comment in which node's runner states the whole run's failures.
var nodeTotal = regexp.MustCompile(`\bfail \d+`)

// add counts test cases, since runners disagree on what a suite's totals include. The totals serve only
// for a suite that lists nothing, and for cases that are marked as both skipped and failed.
func (t *tally) add(s suite, fromNode bool) {
	if len(s.Suites) == 0 && len(s.Cases) == 0 {
		t.failed += s.statedFailures()
		t.passed += max(0, int(s.Tests)-s.statedFailures()-int(s.Skipped))
	}
	for _, inner := range s.Suites {
		t.add(inner, fromNode)
	}
	failed, doubtful, attempts := 0, 0, map[testName]int{}
	for _, test := range s.Cases {
		broke := test.Failure != nil || test.Error != nil
		switch {
		case test.Skipped != nil && test.Skipped.Type == "todo" && fromNode:
			// A todo test may fail. Some versions of node still count it in its suite's failures.
		case broke && test.Skipped != nil:
			doubtful++
		case broke:
			failed++
			attempts[test.testName]++
		case test.Skipped == nil && test.Status != "notrun" && test.Status != "disabled":
			t.passed++
			if test.Name != "" {
				t.failed -= attempts[test.testName]
				t.retried += attempts[test.testName]
				delete(attempts, test.testName)
			}
		}
	}
	if s.Failures != nil {
		doubtful = min(doubtful, max(0, s.statedFailures()-failed))
	}
	t.failed += failed + doubtful
}

// addReport takes one JUnit document, or several that were joined end to end.
func (t *tally) addReport(report io.Reader) error {
	decoder := xml.NewDecoder(asPlainXML(report))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for documents := 0; ; documents++ {
		var root suite
		switch err := decoder.Decode(&root); {
		case errors.Is(err, io.EOF) && documents > 0:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it holds no XML element")
		case err != nil:
			return err
		case root.XMLName.Local != "testsuites" && root.XMLName.Local != "testsuite":
			return fmt.Errorf("it starts with <%s>, not <testsuites> or <testsuite>", root.XMLName.Local)
		}
		t.add(root, nodeTotal.MatchString(root.Comments))
	}
}

const declarationBytes = 1024

var (
	declaration   = regexp.MustCompile(`^\s*<\?xml\s[^>]*>`)
	encodingLabel = regexp.MustCompile(`^\s*<\?xml\s[^>]*encoding\s*=\s*["']([^"']+)`)
)

// asPlainXML returns a report as UTF-8 that a strict parser accepts. Runners copy tests' output into
// reports with control characters and references that XML forbids. Only the structure is counted,
// so those are blanked. The declaration goes too, because the parser refuses version 1.1.
func asPlainXML(report io.Reader) io.Reader {
	raw := bufio.NewReader(report)
	start, _ := raw.Peek(declarationBytes) // A short report gives less, and the parser meets any other error.
	blank := runes.Map(func(r rune) rune {
		if r == '&' || r < ' ' && r != '\n' || r == 0xFFFE || r == 0xFFFF {
			return ' '
		}
		return r
	})
	decode := unicode.BOMOverride(encodingOf(start).NewDecoder())
	plain := bufio.NewReader(transform.NewReader(raw, transform.Chain(decode, blank)))
	start, _ = plain.Peek(declarationBytes)
	_, _ = plain.Discard(len(declaration.Find(start)))
	return plain
}

// encodingOf returns the encoding of a document that has no byte order mark.
func encodingOf(start []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(start, []byte("<\x00")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(start, []byte("\x00<")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	if label := encodingLabel.FindSubmatch(start); label != nil {
		// The label was read as ASCII, so a claim of UTF-16 is false, and unknown encodings have ASCII markup.
		if declared, name := charset.Lookup(string(label[1])); declared != nil && !strings.HasPrefix(name, "utf-16") {
			return declared
		}
	}
	return unicode.UTF8
}
