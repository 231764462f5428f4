package viewer_test

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

const sampleDiff = `--- a/auth/session.go
+++ b/auth/session.go
@@ -41,3 +41,3 @@ func (s *Session) Valid(now time.Time) bool {
-	return now.After(s.ExpiresAt)
+	return now.Before(s.ExpiresAt)
 }
`

func samplePNG(t *testing.T) []byte {
	picture := image.NewRGBA(image.Rect(0, 0, 240, 60))
	for i := range 240 * 60 {
		picture.Set(i%240, i/240, color.RGBA{20, 160, uint8(i % 240), 255})
	}
	var encoded bytes.Buffer
	check(t, png.Encode(&encoded, picture))
	return encoded.Bytes()
}

func TestFilesFromSendArriveUnchanged(t *testing.T) {
	b, h := useTab(t), newHost(t)
	files := []handoff.Item{
		{Path: "fix.diff", Data: []byte(sampleDiff)},
		{Path: "chart.png", Data: samplePNG(t)},
		{Path: "empty.txt"},
		{Path: "naïve 日本語.txt", Data: []byte("\ufeffcafé\r\n")},
		{Path: "large.diff", Data: []byte(strings.Repeat(sampleDiff+"+ünïcödé\n", 1100))},
	}
	send := exec.Command(testbin.Path(t, "padlock"), "send", "--task", "fix-login", "--from",
		"planner", "--to", "worker",
		"--constraint", "No new dependencies", "--allow-path", "auth/**", "--allow-path", "docs/login.md")
	send.Dir, send.Stderr = t.TempDir(), t.Output()
	send.Env = []string{"LOCKER_URL=" + h.URL(), "HOME=" + t.TempDir()}
	for _, file := range files {
		check(t, os.WriteFile(filepath.Join(send.Dir, file.Path), file.Data, 0o644))
		send.Args = append(send.Args, file.Path)
	}
	b.open(strings.TrimSpace(string(must(send.Output())(t))), "verified", "reached the head in your link")

	for _, file := range files {
		if saved := b.save(file.Path); !bytes.Equal(saved, file.Data) {
			t.Errorf("%s arrived as %d other bytes", file.Path, len(saved))
		}
	}
	if shown := b.text(".added"); shown != "41\treturn now.Before(s.ExpiresAt)" || b.count(".added") != 1 {
		t.Errorf("the diff has %d added lines, and the first is %q", b.count(".added"), shown)
	}
	if width := evaluate[int](b,
		`(async (img) => (await img.decode(), img.naturalWidth))(document.querySelector("figure img"))`); width != 240 {
		t.Errorf("the picture is %d px wide, want 240", width)
	}
	if !strings.Contains(b.text("footer"), "only as honest as the host") {
		t.Error("the page does not say that it rests on its host")
	}
	b.checkLayouts("viewer")
}

func TestMarkupStaysText(t *testing.T) {
	b, h := useTab(t), newHost(t)
	const markup = `<img src=x onerror="window.ran=true"><script>window.ran=true</script>`
	envelope := must(handoff.Envelope{
		TaskID: markup, FromAgent: markup, ToAgent: markup, Constraints: []string{markup},
		AllowedPaths: []string{markup},
	}.Encode())(t)
	packed := must(handoff.Pack(handoff.Draft{Envelope: envelope, Items: []handoff.Item{
		{Path: markup + ".html", Data: []byte(markup), ContentType: "text/html"},
		{
			Path: "logo.svg", Data: []byte(`<svg xmlns="http://www.w3.org/2000/svg" onload="window.ran=true"/>`),
			ContentType: "image/svg+xml",
		},
		{Path: "photo\u202egnp.exe" + strings.Repeat("W", 200), Data: []byte("yes\rno\x1b[0m\U000e0041")},
	}}, handoff.Protection{}))(t)
	b.open(h.linkTo(packed.Blocks).String(), "verified", "")

	content := b.text("main")
	if n := strings.Count(content, markup); n != 7 {
		t.Errorf("the markup is shown as text %d times, want 7", n)
	}
	if b.count("main :is(img, script, svg)") > 0 || evaluate[bool](b, `"ran" in window`) {
		t.Error("the pad's markup became part of the page")
	}
	for _, spelled := range []string{"photo⟨U+202E⟩gnp.exe", "yes⟨U+000D⟩no⟨U+001B⟩[0m⟨U+E0041⟩"} {
		if !strings.Contains(content, spelled) {
			t.Errorf("the page lacks %q", spelled)
		}
	}
	if evaluate[bool](b,
		`(() => { try { document.createElement("p").innerHTML = "<b>"; return true } catch { return false } })()`) {
		t.Error("the page's policy lets a string become markup")
	}
	b.checkLayouts("markup")
}

func TestALongListIsDrawnInPages(t *testing.T) {
	b, h := useTab(t), newHost(t)
	items := make([]handoff.Item, 5000) // enough for an index of several blocks
	for i := range items {
		items[i] = handoff.Item{Path: fmt.Sprintf("src/package/file-%d.txt", i), Data: fmt.Append(nil, i)}
	}
	b.open(h.linkTo(pack(t, handoff.Protection{}, items...)).String(), "verified", "")
	first := b.count(".items li")
	b.do(chromedp.Click(chromedp.CSS(".items + .more")), chromedp.Click(chromedp.CSS(".items li:last-child summary")),
		chromedp.WaitReady(chromedp.CSS(".items li:last-child pre")))
	if counts := []int{first, b.count(".items li")}; !slices.Equal(counts, []int{100, 200}) ||
		b.text(".items li:last-child pre") != "199" {
		t.Errorf("the list grew as %v, and ends in %q", counts, b.text(".items li:last-child pre"))
	}
}
