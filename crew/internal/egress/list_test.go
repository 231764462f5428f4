package egress

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listOf(t *testing.T, hosts ...string) *List {
	list := Open(t.TempDir())
	must(t, list.Allow(hosts...))
	return list
}

// typed maps what people type to its entry, or to nothing if it is refused.
var typed = map[string]string{
	" Example.COM. ": "example.com", "HTTPS://example.com/a?b#c": "example.com", "example.com/a": "example.com",
	"http://example.com:8080/": "example.com:8080", "ssh://example.com:22": "example.com:22",
	"*.Example.com": "*.example.com", "bücher.example": "xn--bcher-kva.example", "r3---a_b.test": "r3---a_b.test",
	"localhost:3000": "127.0.0.1:3000", "::1": "::1", "[::1]:80": "[::1]:80", "[::ffff:10.0.0.1]:1": "10.0.0.1:1",
	"": "", "*": "", "*.com": "", "a.*.com": "", ".example.com": "", "a.test b.test": "", "a.test,b.test": "",
	"10.0.0.0/8": "", "2130706433": "", "0x7f.1": "", "127.1": "", "a.test:0": "", "a.test:65536": "",
	"good.test@bad.test": "", "ssh://a.test": "", "fe80::1%eth0": "", "a\x1b[2J.test": "", "$(a).test": "",
}

func TestEntriesAsPeopleTypeThem(t *testing.T) {
	for text, want := range typed {
		if entry, err := ParseEntry(text); entry.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", text, entry, err)
		}
	}
}

func FuzzEntry(f *testing.F) {
	for text := range typed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entry, err := ParseEntry(text)
		if err != nil {
			return
		}
		again, err := ParseEntry(entry.String())
		if again != entry || strings.Trim(entry.String(), "abcdefghijklmnopqrstuvwxyz0123456789.-_:*[]") != "" {
			t.Fatalf("%q became %q, then %q, %v", text, entry, again, err)
		}
	})
}

// Only the decision is tested here. None of these addresses is dialled.
func TestDecision(t *testing.T) {
	entries, err := listOf(t, "a.test", "*.b.test", "c.test:22", "10.0.0.5:22").Entries()
	must(t, err)
	for target, want := range map[Entry]bool{
		{"a.test", 80}: true, {"a.test", 443}: true, {"a.test", 22}: false, {"x.a.test", 443}: false,
		{"x.y.b.test", 443}: true, {"b.test", 443}: false, {"xb.test", 443}: false, {"x.b.test", 22}: false,
		{"c.test", 22}: true, {"c.test", 443}: false, {"10.0.0.5", 23}: false, {"8.8.8.8", 443}: false,
	} {
		if err := judge(entries, target, netip.MustParseAddr("8.8.8.8")); (err == nil) != want {
			t.Errorf("%s: %v", target, err)
		}
	}
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 ::ffff:8.8.8.8 2606:4700::1 10.0.0.5 ::ffff:10.0.0.5",
		false: "0.0.0.0 0.1.2.3 127.0.0.2 10.0.0.6 172.16.0.1 192.168.0.1 169.254.169.254 100.100.100.200 " +
			"168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::7f00:1 64:ff9b::a00:5 " +
			"64:ff9b:1::1 2002:7f00:1:: 2001::1 fd00:ec2::254 fe80::1%eth0 2002:7f00:1::%eth0 fec0::1 ff02::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := judge(entries, Entry{"c.test", 22}, netip.MustParseAddr(address)); (err == nil) != want {
				t.Errorf("%s: %v", address, err)
			}
		}
	}
	for _, host := range []string{"169.254.169.254", "fd00:ec2::254", "100.100.100.200"} {
		if worthAsking(Entry{Host: host}) {
			t.Errorf("a person would be asked about %s", host)
		}
	}
}

func TestEditsKeepWhatPeopleWrote(t *testing.T) {
	list := listOf(t)
	must(t, os.WriteFile(list.Path(), []byte("\uFEFF# mine\r\n\r\nA.test # docs\r\nb.test:22\r\n*.c.test"), 0o600))
	must(t, list.Allow("a.test.", "d.test"))
	must(t, list.Deny("https://B.test"))
	if list.Allow("e.test", "not a host") == nil || list.Deny("d.test", "x.c.test") == nil {
		t.Error("a change that cannot be made was accepted")
	}
	if content, _ := os.ReadFile(list.Path()); string(content) != "# mine\n\nA.test # docs\n*.c.test\nd.test\n" {
		t.Errorf("%q", content)
	}
	must(t, os.WriteFile(list.Path(), []byte("a.test\nb c\n"), 0o600))
	if entries, err := list.Entries(); len(entries) > 0 || !strings.Contains(fmt.Sprint(err), "line 2") {
		t.Errorf("%v, %v", entries, err)
	}
}

func TestConcurrentEditsAllLand(t *testing.T) {
	dir := t.TempDir()
	var editors sync.WaitGroup
	for i := range 10 {
		editors.Go(func() { _ = Open(dir).Allow(fmt.Sprintf("h%d.test", i)) })
	}
	editors.Wait()
	if entries, err := Open(dir).Entries(); len(entries) != 10 {
		t.Errorf("%v, %v", entries, err)
	}
}
