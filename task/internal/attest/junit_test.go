package attest

import (
	"strings"
	"testing"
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
		"no tests":           {`<testsuites/>`, counts{}},
	} {
		var got counts
		if err := got.addReport(strings.NewReader(test.report)); err != nil || got != test.want {
			t.Errorf("%s: counted %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}

func TestUnusableReports(t *testing.T) {
	for report, cause := range map[string]string{
		"":                               "no XML element",
		"ok 1 - a TAP report":            "no XML element",
		"<coverage/>":                    "starts with <coverage>",
		mixedReport[:len(mixedReport)/2]: "unexpected EOF",
		`<?xml version="1.0" encoding="ISO-8859-1"?><testsuite/>`: "as UTF-8",
		strings.Repeat("<testsuite>", 20_000):                     "depth",
	} {
		if err := new(counts).addReport(strings.NewReader(report)); err == nil ||
			!strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: error %v, want one with %q", report, err, cause)
		}
	}
}
