package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"time"
)

// row is some work, and the baseline that it is judged against.
type row struct {
	name, against string
	// target is the least ratio of rates that is wanted, or 0 for none.
	target float64
	// maxP99 and maxMB are targets for the work alone, or 0 for none.
	maxP99     time.Duration
	maxMB      float64
	work, base result
	peakMB     float64
}

func (r row) ratio() float64 { return r.work.perSecond / r.base.perSecond }

// verdict says of each of the row's targets whether it is met.
func (r row) verdict() string {
	var verdicts []string
	judge := func(wanted, met bool, target string) {
		if wanted && met {
			verdicts = append(verdicts, target+" met")
		} else if wanted {
			verdicts = append(verdicts, target+" **missed**")
		}
	}
	judge(r.target > 0, r.ratio() >= r.target, fmt.Sprintf("%.2f", r.target))
	judge(r.maxP99 > 0, r.work.p99 <= r.maxP99, fmt.Sprint("p99 of ", r.maxP99))
	judge(r.maxMB > 0, r.peakMB <= r.maxMB, fmt.Sprint(r.maxMB, " MB"))
	return strings.Join(verdicts, ", ")
}

// compare alternates the two measurements, since machines drift, and prints the
// round with the median ratio.
func (b *bench) compare(r row, watched *server, base, work func() (result, error)) (err error) {
	rounds := make([]row, b.rounds)
	for i := range rounds {
		if r.base, err = base(); err == nil {
			r.work, err = work()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		rounds[i] = r
	}
	slices.SortFunc(rounds, func(a, b row) int { return cmp.Compare(a.ratio(), b.ratio()) })
	r = rounds[len(rounds)/2]
	r.peakMB = watched.peakMB()
	b.table.add(r)
	return nil
}

// table prints rows as Markdown, each as soon as it is known.
type table struct {
	out  io.Writer
	rows []row
}

func (t *table) add(r row) {
	t.rows = append(t.rows, r)
	if len(t.rows) == 1 {
		fmt.Fprint(t.out, "| Work | Per second | p50 ms | p99 ms | Peak MB | Against | Per second | Ratio | Target "+
			"|\n|---|--:|--:|--:|--:|---|--:|--:|---|\n")
	}
	peak := ""
	if r.peakMB > 0 {
		peak = figure(r.peakMB)
	}
	milliseconds := func(d time.Duration) string { return figure(d.Seconds() * 1000) }
	fmt.Fprintf(t.out, "| %s | %s | %s | %s | %s | %s | %s | %s | %s |\n",
		r.name, figure(r.work.perSecond), milliseconds(r.work.p50),
		milliseconds(r.work.p99), peak, r.against, figure(r.base.perSecond), figure(r.ratio()), r.verdict())
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

// chart draws each ratio that has a target as a multiple of that target.
func (t *table) chart() []byte {
	const left, unit, step, longest = 330, 160, 24, 2.5
	rows := slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool { return r.target == 0 })
	height := (len(rows) + 2) * step
	var svg bytes.Buffer
	fmt.Fprintf(
		&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 %d" font-family="sans-serif" font-size="13">`+
			"\n", height)
	fmt.Fprintf(
		&svg, `<rect width="800" height="%d" fill="#fff"/><text x="%d" y="18" text-anchor="middle">target</text>`+"\n",
		height, left+unit)
	for i, r := range rows {
		multiple, y, colour := r.ratio()/r.target, (i+1)*step+6, "#2b6cb0"
		if multiple < 1 {
			colour = "#c05621"
		}
		width := min(multiple, longest) * unit
		fmt.Fprintf(
			&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+
				`<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/>`+
				`<text x="%.0f" y="%d">%.2f×</text>`+"\n",
			left-8, y+13, html.EscapeString(r.name), left, y, width, colour, left+max(width, unit)+6, y+13, multiple)
	}
	fmt.Fprintf(&svg, `<path d="M%d 24V%d" stroke="#000" stroke-dasharray="4"/></svg>`+"\n", left+unit, height-12)
	return svg.Bytes()
}
