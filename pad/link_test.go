package pad_test

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/pad"
)

var sampleLink = pad.Link{
	Daemon: "https://pads.example/p/base", PadID: "abc", Ticket: "-a_b+/", Head: pad.Hash{1}, Key: "AGE-SECRET-KEY-1QQ",
}

func TestAmbiguousLinksAreRefused(t *testing.T) {
	fragment := "#t=secret&h=" + sampleLink.Head.String()
	for _, text := range []string{
		"ftp://host/p/abc" + fragment, "https://user@host/p/abc" + fragment, "https://host/p/abc?x" + fragment,
		"https://host/p/a%2Fb" + fragment,
		"https://host/p/abc" + fragment + "&h=" + pad.Hash{}.String(), "https://host/p/abc" + fragment + ".",
		"padlock+https://host/p/abc" + fragment,
	} {
		if _, err := pad.ParseLink(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestRedactLinks(t *testing.T) {
	got := pad.RedactLinks(`open "` + sampleLink.String() + `": no such file`)
	if want := `open "padlock+https://pads.example/p/base/p/abc#…": no such file`; got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzParseLink(f *testing.F) {
	f.Add(sampleLink.String())
	f.Add(" <http://[::1]:8000/p/demo-pad-v1#h=" + sampleLink.Head.String() + ">\n")
	f.Fuzz(func(t *testing.T, text string) {
		link, err := pad.ParseLink(text)
		if err != nil {
			return
		}
		if again, err := pad.ParseLink(link.String()); err != nil || again != link {
			t.Fatalf("%+v came back as %+v, %v", link, again, err)
		}
	})
}
