package attest

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

type counts struct{ passed, failed int }

func count(report string, exitCode int) (counts, error) {
	var total tally
	err := total.addReport(strings.NewReader(report))
	return counts{total.passed, total.failures(exitCode)}, err
}

const (
	todoCase = `<testcase name="later"><skipped type="todo"/><failure/></testcase>`
	retried  = `<testsuite><testcase name="a"><failure/></testcase><testcase name="a"/></testsuite>`
)

const mixedReport = `<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="99">
  <testsuite name="auth" tests="5">
    <testcase name="ok"/>
    <testcase name="noisy"><system-out><![CDATA[<failure/>]]></system-out></testcase>
    <testcase name="twice"><failure/><error/></testcase>
    <testcase name="later"><skipped/></testcase>
    <testsuite name="inner"><testcase name="crash"><error message="x"/></testcase></testsuite>
  </testsuite>
</testsuites>
`

func TestReportCounts(t *testing.T) {
	for name, test := range map[string]struct {
		report string
		want   counts
	}{
		"mixed":            {mixedReport, counts{2, 2}},
		"BOM and CRLF":     {"\ufeff" + strings.ReplaceAll(mixedReport, "\n", "\r\n"), counts{2, 2}},
		"joined reports":   {mixedReport + mixedReport, counts{4, 4}},
		"one suite":        {`<testsuite><testcase/></testsuite>`, counts{1, 0}},
		"cases at the top": {`<testsuites><testcase/><testcase><failure/></testcase></testsuites>`, counts{1, 1}},
		"only totals":      {`<testsuite tests="7" failures="1" errors="2" skipped="1"/>`, counts{3, 3}},
		"not run": {
			`<testsuite><testcase status="notrun"/><testcase status="run"/></testsuite>`, counts{1, 0},
		},
		"passed on a repeat": {`<testsuite><testcase><flakyFailure/></testcase></testsuite>`, counts{1, 0}},
		"passed on a retry":  {retried, counts{1, 0}},
		"failed on a retry": {
			`<testsuite><testcase name="a"/><testcase name="a"><failure/></testcase></testsuite>`, counts{1, 1},
		},
		"a namesake in another class": {strings.Replace(retried, `"a"/>`, `"a" classname="b"/>`, 1), counts{1, 1}},
		"colours": {
			"<testsuite><testcase name='&#x1B;'><system-out>&#27;[32m\x1b\x00\xff\uffff&#0;&nbsp; a & b" +
				"</system-out></testcase></testsuite>", counts{1, 0},
		},
		"XML 1.1":                        {strings.Replace(mixedReport, `"1.0"`, `"1.1"`, 1), counts{2, 2}},
		"UTF-8 that claims UTF-16":       {strings.Replace(mixedReport, "UTF-8", "utf-16", 1), counts{2, 2}},
		"todo, with totals":              {`<testsuite failures="0">` + todoCase + `</testsuite>`, counts{}},
		"todo, with no totals":           {`<testsuite>` + todoCase + `</testsuite>`, counts{0, 1}},
		"skipped, and counted as failed": {`<testsuite failures="1">` + todoCase + `</testsuite>`, counts{0, 1}},
		"todo, with node's totals": {
			`<testsuites>` + todoCase + `<testsuite failures="1">` + todoCase +
				`</testsuite><!-- pass 0 --><!-- fail 0 --><!-- todo 2 --></testsuites>`, counts{},
		},
		"totals that hide a failure": {
			`<testsuite failures="0"><testcase><failure/></testcase></testsuite>`, counts{0, 1},
		},
		"blank totals": {
			`<testsuite tests="" failures="" skipped=""><testcase/></testsuite>`, counts{1, 0},
		},
		"no tests": {`<testsuites/>`, counts{}},
	} {
		if got, err := count(test.report, 0); err != nil || got != test.want {
			t.Errorf("%s: counted %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}

func TestUnusableReports(t *testing.T) {
	for report, cause := range map[string]string{
		"":                                    "no XML element",
		"ok 1 - a TAP report":                 "no XML element",
		"<coverage/>":                         "starts with <coverage>",
		mixedReport[:len(mixedReport)/2]:      "unexpected EOF",
		strings.Repeat("<testsuite>", 20_000): "depth",
	} {
		if _, err := count(report, 0); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: error %v, want one with %q", report, err, cause)
		}
	}
}

func TestAFailedRunGetsNoCreditForARetry(t *testing.T) {
	if got, err := count(retried, 1); err != nil || got != (counts{1, 1}) {
		t.Errorf("counted %+v, %v", got, err)
	}
}

func TestReportsInAnyEncoding(t *testing.T) {
	for label, form := range map[string]encoding.Encoding{
		"ISO-8859-1": charmap.ISO8859_1, "IBM437": charmap.CodePage437, "Shift_JIS": japanese.ShiftJIS,
		"ISO-2022-JP": japanese.ISO2022JP,
		"UTF-16":      unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16LE":    unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE":    unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		text := strings.NewReplacer("UTF-8", label, "noisy", "é 実験", "CDATA[", "CDATA[ゾ]>").Replace(mixedReport)
		report, err := encoding.HTMLEscapeUnsupported(form.NewEncoder()).String(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := count(report, 0); err != nil || got != (counts{2, 2}) {
			t.Errorf("%s: counted %+v, %v", label, got, err)
		}
	}
}

func FuzzReport(f *testing.F) {
	f.Add(mixedReport)
	f.Add(`<testsuite failures="0">` + todoCase + retried + `</testsuite>`)
	f.Fuzz(func(t *testing.T, report string) {
		if got, _ := count(report, 1); got.passed < 0 || got.failed < 0 {
			t.Errorf("counted %+v", got)
		}
	})
}
