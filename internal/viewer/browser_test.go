package viewer_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save pictures of the pages")

// insecureHost is loopback under a name for which the browser withholds WebCrypto.
const insecureHost = "pads.test"

var stopBrowser = func() {}

// sharedBrowser starts one Chromium, which can reach no host but 127.0.0.1.
var sharedBrowser = sync.OnceValues(func() (context.Context, error) {
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("enable-precise-memory-info", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+insecureHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, cancel := chromedp.NewContext(allocator)
	stopBrowser = func() { cancel(); stop() }
	return ctx, chromedp.Do(ctx)
})

func TestMain(m *testing.M) {
	defer func() { stopBrowser() }()
	m.Run()
}

// tab is the browser's one tab, which the tests use in turn. Its methods fail the test on any error.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func useTab(t testing.TB) tab {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		testbin.Missing(t, "chromium")
	}
	ctx, cancel := context.WithTimeout(must(sharedBrowser())(t), 3*time.Minute)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func evaluate[T any](b tab, expression string) T {
	b.t.Helper()
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise)))(b.t)
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

// open loads a page and waits for its verdict, which must be in this state and hold this text.
func (b tab) open(url, state, text string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url), chromedp.WaitReady(chromedp.CSS(`body[data-state]:not([data-state="working"])`)))
	b.settle()
	b.expect(state, text)
}

// until waits for a JavaScript condition, which it tests after each change to the page.
func (b tab) until(condition string) {
	b.t.Helper()
	met := evaluate[bool](b, `new Promise((done) => {
		const test = () => { if (`+condition+`) done(true) };
		new MutationObserver(test).observe(document, {
			subtree: true, childList: true, attributes: true, characterData: true });
		setTimeout(done, 60000, false);
		test();
	})`)
	if !met {
		b.t.Fatalf("%s never held; the page says %.3000q", condition, b.text("main"))
	}
}

// settle waits until the page has read all that it is showing.
func (b tab) settle() {
	b.t.Helper()
	b.until(`!document.querySelector("[aria-busy]")`)
}

// see waits until the first element that a selector finds holds each of the texts.
func (b tab) see(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%q)", selector, text))
	}
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b tab) write(selector, keys string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

func (b tab) await(state, text string) {
	b.t.Helper()
	b.do(chromedp.WaitReady(chromedp.CSS(fmt.Sprintf("body[data-state=%q]", state))))
	b.expect(state, text)
}

func (b tab) expect(state, text string) {
	b.t.Helper()
	if got := evaluate[string](b, "document.body.dataset.state") + ": " +
		b.text("#verdict"); !strings.HasPrefix(got, state) || !strings.Contains(got, text) {
		b.t.Fatalf("the verdict is %q, want %s and %q", got, state, text)
	}
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, fmt.Sprintf("document.querySelector(%q).textContent", selector))
}

func (b tab) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (b tab) expectNoContent() {
	b.t.Helper()
	if n := b.count("#content *"); n > 0 {
		b.t.Errorf("the page shows %d elements of content: %.200q", n, b.text("#content"))
	}
}

// save presses a file's button and returns what the browser downloads.
func (b tab) save(name string) []byte {
	b.t.Helper()
	return b.download(fmt.Sprintf(`button[aria-label="Save %s"]`, name), name)
}

func (b tab) download(button, name string) []byte {
	b.t.Helper()
	dir := b.t.TempDir()
	must(chromedp.Call(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir, EventsEnabled: new(true),
	}))(b.t)
	must(chromedp.Run(b.ctx, chromedp.WaitEvent(browser.DownloadProgress,
		func(event browser.EventDownloadProgress) bool {
			return event.State == browser.DownloadProgressStateCompleted
		},
		chromedp.Click(chromedp.CSS(button)))))(b.t)
	return must(os.ReadFile(filepath.Join(dir, name)))(b.t)
}

// checkLayouts wants no sideways scrolling on a desktop or a phone, and different light and dark pages.
func (b tab) checkLayouts(name string) {
	b.t.Helper()
	b.settle()
	defer b.do(chromedp.EmulateViewport(1100, 700))
	backgrounds := make(map[string]bool)
	for _, layout := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", 1100}, {"dark", "dark", 1100}, {"phone", "light", 360}, {"phone-dark", "dark", 360}} {
		b.do(chromedp.EmulateViewport(layout.width, 600))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: layout.scheme}},
		}))(b.t)
		backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
		if width := evaluate[int64](b, "document.documentElement.scrollWidth"); width > layout.width {
			b.t.Errorf("%s is %d px wide on a screen of %d", name, width, layout.width)
		}
		if *screenshots != "" {
			evaluate[float64](b, "scrollTo(0, 0), new Promise(requestAnimationFrame)")
			picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))(b.t)
			check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+layout.name+".png"), picture, 0o644))
		}
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("%s has the backgrounds %v, want a light and a dark one", name, backgrounds)
	}
}
