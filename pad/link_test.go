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
		"https://host/p/abc" + fragment + "&h=" + pad.Hash{}.String(), "https://host/p/abc" + fragment + "0",
		"https://host/p/abc" + fragment + " or https://host/p/other" + fragment,
		"padlock+https://host/p/abc" + fragment,
	} {
		if _, err := pad.ParseLink(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// carriers are ways in which a link reaches its reader.
var carriers = []func(link string) string{
	func(l string) string { return "See https://docs.example and then " + l + ". Thanks" },
	func(l string) string { return "Open " + l + " and be quick" },
	func(l string) string { return "(" + l + "), **" + l + "**, _" + l + "_" },
	func(l string) string { return "[" + l[:len(l)/2] + "…](" + l + ")" },
	func(l string) string { return "<" + strings.ReplaceAll(l, "&", "&amp;") + "|the task>" },
	func(l string) string { return "```text\n" + strings.ReplaceAll(l, "&", "&amp;amp;") + "\n```" },
	func(l string) string { return "\x1b[4m" + l + "\x1b[0m。" },
	strings.NewReplacer("&", `\u0026`, "/", `\/`).Replace,
	strings.NewReplacer("&", `\&`, "_", `\_`, "-", `\-`, "#", `\#`).Replace,
	strings.NewReplacer("#", "%23", "&", "%26", "=", "%3D").Replace,
	strings.NewReplacer("#", "?utm_source=chat#", "--", "—", "/p/", "/p/\u200b", "http", "HTTP").Replace,
}

func realLinks() []pad.Link {
	plain := pad.Link{
		Daemon: "http://127.0.0.1:8000", PadID: strings.Repeat("5f", 16), Ticket: "-a_b--" + strings.Repeat("Z", 37),
		Head: pad.Hash{}.Next([]byte("x")),
	}
	keyed := plain
	keyed.Key = "AGE-SECRET-KEY-1" + strings.Repeat("Q7", 29)
	return []pad.Link{plain, keyed}
}

func TestALinkSurvivesBeingPassedOn(t *testing.T) {
	for _, link := range realLinks() {
		whole := link.String()
		var texts []string
		for _, carry := range carriers {
			texts = append(texts, carry(whole))
		}
		for at := range len(whole) {
			for _, gap := range []string{"\n", "\r\n  ", "\n> ", " │\n│ ", "\\\n", " "} {
				texts = append(texts, "Take "+whole[:at]+gap+whole[at:]+"\nAND go")
			}
		}
		for _, text := range texts {
			if got, err := pad.ParseLink(text); err != nil || got != link {
				t.Fatalf("%q gave %+v, %v", text, got, err)
			}
		}
	}
}

func TestASentenceDoesNotCompleteALinkThatIsCutShort(t *testing.T) {
	for _, link := range realLinks() {
		whole := link.String()
		for end := range len(whole) {
			for _, rest := range []string{" and be quick", "\nfeedback welcome"} {
				if got, err := pad.ParseLink(whole[:end] + rest); err == nil && got != link {
					t.Errorf("%q gave %+v", whole[:end]+rest, got)
				}
			}
		}
	}
}

func TestRedactLinks(t *testing.T) {
	got := pad.RedactLinks(`open "` + strings.Replace(sampleLink.String(), "&", "&amp;", 1) + `": no such file`)
	if want := `open "padlock+https://pads.example/p/base/p/abc#…": no such file`; got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzParseLink(f *testing.F) {
	f.Add(sampleLink.String())
	f.Add(" <http://[::1]:8000/p/demo-pad-v1#h=" + sampleLink.Head.String() + ">\n")
	for _, carry := range carriers {
		f.Add(carry(realLinks()[1].String()))
	}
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
