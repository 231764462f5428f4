package viewer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/padlock-kit/padlock/handoff"
)

// BenchmarkPage reports the seconds that a person waits for each step, and the page's memory once it is drawn.
func BenchmarkPage(b *testing.B) {
	tab, h := useTab(b), newHost(b)
	log := strings.Repeat(strings.Repeat("x", 63)+"\n", 200<<20/64) + "the needle\n"
	many := make([]handoff.Item, 20_000)
	for i := range many {
		many[i] = handoff.Item{Path: fmt.Sprintf("src/%d/file%d.go", i%100, i), Data: []byte(sessionSource)}
	}
	for _, job := range []struct {
		name, query, found string
		items              []handoff.Item
	}{
		{"200MiB", "needle", "1 matching line", []handoff.Item{{Path: "build.log", Data: []byte(log)}, note}},
		{"20000files", "file19999.", "file19999.go", many},
	} {
		link := h.linkTo(pack(b, handoff.Protection{}, job.items...)).String()
		for _, server := range []string{"daemon", "open"} {
			b.Run(job.name+"/"+server, func(b *testing.B) {
				for b.Loop() {
					tab.do(chromedp.Navigate("about:blank"))
					timed(b, "open", func() {
						address := link
						if server == "open" {
							address = h.user().open(link)
						}
						tab.open(address, "verified", "")
					})
					b.ReportMetric(evaluate[float64](tab, "performance.memory.usedJSHeapSize")/(1<<20), "heap-MiB")
					timed(b, "search", func() {
						tab.write("input", job.query)
						tab.see("#content", job.found)
					})
					timed(b, "save-all", func() {
						if saved := tab.saveAll("fix-login.zip"); len(saved) != len(job.items) {
							b.Fatalf("%d files were saved", len(saved))
						}
					})
				}
			})
		}
	}
}

// BenchmarkReview opens a result whose commits change 20,000 files.
func BenchmarkReview(b *testing.B) {
	tab, m := useTab(b), newTeam(newHost(b))
	files := map[string]string{}
	for i := range 20_000 {
		files[fmt.Sprintf("auth/%d/file%d.go", i%100, i)] = fmt.Sprintf("package auth\n\nconst n = %d\n", i)
	}
	m.work.Commit(files)
	m.attest("Generated.")
	for b.Loop() {
		tab.open(m.planner.open("fix-login"), "verified", "")
		tab.see(changesCard, "20,000 changed files")
	}
}

func timed(b *testing.B, step string, run func()) {
	start := time.Now()
	run()
	b.ReportMetric(time.Since(start).Seconds(), step+"-s")
}
