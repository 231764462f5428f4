package attest

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

const maxReportBytes = 256 << 20

type counts struct{ passed, failed int }

// suite is a <testsuites> or <testsuite> element.
type suite struct {
	XMLName  xml.Name
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Errors   int        `xml:"errors,attr"`
	Skipped  int        `xml:"skipped,attr"`
	Suites   []suite    `xml:"testsuite"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Status  string    `xml:"status,attr"`
	Failure *struct{} `xml:"failure"`
	Error   *struct{} `xml:"error"`
	Skipped *struct{} `xml:"skipped"`
}

// add counts test cases, since runners disagree on what a suite's totals
// include. The totals serve only for a suite that lists nothing.
func (c *counts) add(s suite) {
	if len(s.Suites) == 0 && len(s.Cases) == 0 {
		c.failed += s.Failures + s.Errors
		c.passed += max(0, s.Tests-s.Failures-s.Errors-s.Skipped)
	}
	for _, inner := range s.Suites {
		c.add(inner)
	}
	for _, test := range s.Cases {
		switch {
		case test.Failure != nil || test.Error != nil:
			c.failed++
		case test.Skipped == nil && test.Status != "notrun" && test.Status != "disabled":
			c.passed++
		}
	}
}

// addReport takes one JUnit document, or several that were joined end to end.
func (c *counts) addReport(report io.Reader) error {
	decoder := xml.NewDecoder(report)
	decoder.CharsetReader = func(string, io.Reader) (io.Reader, error) {
		return nil, errors.New("write the report as UTF-8")
	}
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
		c.add(root)
	}
}

func (c *counts) addFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxReportBytes {
		return fmt.Errorf("%s is over the %d MiB that a JUnit report may take", name, maxReportBytes>>20)
	}
	if err := c.addReport(file); err != nil {
		return fmt.Errorf("%s is not a JUnit report in UTF-8: %w", name, err)
	}
	return nil
}

// reports maps each JUnit file to the time when it was written.
type reports map[string]time.Time

// findReports expands a path or glob, which is absolute or relative to dir.
func findReports(dir, pattern string) (reports, error) {
	if pattern == "" {
		return nil, nil
	}
	// Split first, so that a [ or * in dir is not taken for a part of the glob.
	folder, glob := doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(pattern)))
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(dir, folder)
	}
	names, err := doublestar.Glob(os.DirFS(folder), glob, doublestar.WithNoFollow())
	if err != nil {
		return nil, fmt.Errorf("the JUnit report %q is not a valid path or glob: %w", pattern, err)
	}
	found := make(reports)
	for _, name := range names {
		name = filepath.Join(folder, name)
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			found[name] = info.ModTime()
		}
	}
	return found, nil
}

// countFresh reads the reports written since earlier was taken, so that one
// left by another run is never credited to this one.
func countFresh(dir, pattern string, earlier reports) (counts, error) {
	found, err := findReports(dir, pattern)
	if err != nil {
		return counts{}, err
	}
	var total counts
	fresh := 0
	for name, written := range found {
		if written.Equal(earlier[name]) {
			continue
		}
		if err := total.addFile(name); err != nil {
			return counts{}, err
		}
		fresh++
	}
	if fresh == 0 {
		return counts{}, fmt.Errorf("the command wrote no JUnit report at %s; name the file that it writes", pattern)
	}
	return total, nil
}
