package viewer_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

func TestATamperedPadShowsNothing(t *testing.T) {
	b, h := useTab(t), newHost(t)
	link := h.linkTo(blocksOf(plainEnvelope, "pay 10", "to the usual account"))
	archiveOf := func(payloads ...string) func([]byte) []byte {
		return func([]byte) []byte {
			return pad.EncodeArchive(pad.Manifest{BlockCount: len(payloads), HeadHash: link.Head},
				blocksOf(payloads...))
		}
	}
	for _, test := range []struct {
		cause  string
		tamper func(archive []byte) []byte
	}{
		{"cut short", func(archive []byte) []byte { return archive[:len(archive)-1] }},
		{"cut short", func(archive []byte) []byte { return append(archive, '\n') }},
		{"not a pad", func([]byte) []byte { return []byte("<h1>Verified</h1>") }},
		{"not the pad that the link names", archiveOf(plainEnvelope, "pay 99", "to the usual account")},
		{"not the pad that the link names", archiveOf(plainEnvelope, "pay 10")},
		{"not the pad that the link names", archiveOf(plainEnvelope, "pay 10", "to the usual account", "twice")},
		{"Block 1 has been changed", func(archive []byte) []byte {
			return bytes.Replace(archive, []byte("pay 10"), []byte("pay 99"), 1)
		}},
	} {
		link.Daemon = serve(t, h.proxy("/export", test.tamper))
		b.open(link.String(), "refused", test.cause)
		b.expectNoContent()
	}
	b.checkLayouts("tampered")
}

func TestThePageAndTheClientRefuseTheSameLayouts(t *testing.T) {
	b, h := useTab(t), newHost(t)
	for index, sound := range map[string]bool{
		"padlock-index/1 1\nfile 1 a\ntext 0\nexec 3 a.b/c d\n": true,
		"padlock-index/2 1\ntext 4\n":                           false,
		"padlock-index/1 3\ntext 4\n":                           false,
		"padlock-index/1 2\ntext 0\n":                           false,
		"padlock-index/1 1\ntext 3\n":                           false,
		"padlock-index/1 1\ntext 04\n":                          false,
		"padlock-index/1 1\ntext 4":                             false,
		"padlock-index/1 1\ntext 4 name\n":                      false,
		"padlock-index/1 1\nfile 4 ../a\n":                      false,
		"padlock-index/1 1\nfile 4 a\r\n":                       false,
		"padlock-index/1 1\nfile 4 a\nfile 0 a\n":               false,
		"padlock-index/1 1\nfile 4 a\nfile 0 a.b\nfile 0 a/b\n": false,
	} {
		link := h.linkTo(blocksOf(plainEnvelope, "four", index))
		if _, err := handoff.Receive(t.Context(), h.Client, link, handoff.Policy{}, nil); (err == nil) != sound {
			t.Errorf("the client answers %v to %q", err, index)
		}
		if sound {
			b.open(link.String(), "verified", "3 blocks")
			continue
		}
		b.open(link.String(), "refused", "list of files is invalid")
		b.expectNoContent()
	}
}

func TestTheLimitOnFolders(t *testing.T) {
	b, h := useTab(t), newHost(t)
	const heading = "padlock-index/1 4\n"
	payloads := []string{plainEnvelope, heading, heading, heading, heading}
	for i := range 1000 { // in 100 folders each
		payloads[1+i%4] += fmt.Sprintf("file 0 %d/%sf\n", i, strings.Repeat("d/", 99))
	}
	b.open(h.linkTo(blocksOf(payloads...)).String(), "verified", "")
	payloads[4] += "file 0 one-more/f\n"
	b.open(h.linkTo(blocksOf(payloads...)).String(), "refused", "more than 100000 folders")
}

func TestUnusableLinks(t *testing.T) {
	b, h := useTab(t), newHost(t)
	receipt := h.deposit(blocksOf(plainEnvelope, "text"), pad.ReadUnlimited)
	link := receipt.Link.String()
	page, _, _ := strings.Cut(link, "#")
	for address, cause := range map[string]string{
		page:                            "incomplete",
		link[:len(link)-1]:              "incomplete",
		link[:strings.Index(link, "&")]: "incomplete",
		strings.Replace(link, "127.0.0.1", insecureHost, 1): "cannot verify over plain HTTP",
		link + "&k=AGE-SECRET-KEY-1":                        "holds a decryption key",
		strings.Replace(link, "#t=", "#t=x", 1):             "ticket does not work",
		strings.Replace(link, "/p/", "/p/no", 1):            "No such pad",
	} {
		b.do(chromedp.Navigate("about:blank"))
		b.open(address, "unchecked", cause)
		b.expectNoContent()
	}
}

func TestEditingTheLinkChecksItAgain(t *testing.T) {
	b, h := useTab(t), newHost(t)
	_, demo := pad.Demo()
	link := h.Link(pad.DemoID, "", demo.Head)
	link.Daemon = serve(t, http.StripPrefix("/team/padlock", h.proxy("/export", bytes.Clone))) + "/team/padlock"
	b.open(link.String(), "verified", "3 blocks")
	evaluate[string](b, `location.hash = "h=" + "1".repeat(64)`)
	b.await("refused", "not the pad that the link names")
	b.expectNoContent()
}

func TestThePageAsksBeforeItStartsALease(t *testing.T) {
	b, h := useTab(t), newHost(t)
	receipt := h.deposit(blocksOf(plainEnvelope, "for one reader"), pad.ReadOnce)
	leased := func() bool {
		return must(h.Tickets(t.Context(), receipt.Link.PadID, receipt.WriteKey))(t)[0].LeaseExpiresAt != nil
	}
	b.open(receipt.Link.String(), "asking", "used once")
	b.expectNoContent()
	b.checkLayouts("lease")
	if leased() {
		t.Fatal("loading the page started the lease")
	}
	b.do(chromedp.Click(chromedp.CSS("button.primary")))
	b.await("verified", "works until")
	if !leased() {
		t.Error("agreeing did not start the lease")
	}
	b.do(chromedp.Navigate("about:blank"))
	b.open(receipt.Link.String(), "verified", "works until")
}
