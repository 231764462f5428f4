package mask_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/gate/internal/mask"
)

const credential = "correct horse/battery+staple"

var (
	masker = mask.New([]byte("key"), mask.Options{
		Credentials: []string{credential, "pw1"}, Names: []string{"staff.salary"},
	})
	pseudonyms = regexp.MustCompile(`⟦(\w+):[a-z2-7]{12}⟧`)
)

func classes(masked string) string { return pseudonyms.ReplaceAllString(masked, "<$1>") }

func TestFinds(t *testing.T) {
	for _, sample := range [][2]string{
		{"to 'Ann.O+x@mail.example.org'.", "to '<email>'."},
		{"zoë@exämple.de", "<email>"},
		{"from 10.1.2.3:443 and [2001:db8::1]:80", "from <ip>:443 and [<ip>]:80"},
		{"src:fe80::1 left", "src:<ip> left"},
		{"4111 1111 1111 1111 12/29", "<card> 12/29"},
		{"378282246310005", "<card>"},
		{"call +44 20 7946 0958, (415) 555-0132", "call <phone>, <phone>"},
		{"415-555-0132 or 020 7946 0958", "<phone> or <phone>"},
		{"id 078-05-1120", "id <field>"},
		{"key AKIA" + "IOSFODNN7EXAMPLE", "key <secret>"},
		{"ghp_" + strings.Repeat("a1", 18), "<secret>"},
		{"wJalrXUtnFEMI/K7MDENG/bPxRfiCYz8Qk3LmN", "<secret>"},
		{"Authorization: Basic abc def", "Authorization: <secret>"},
		{"sent Bearer abcdef123456", "sent Bearer <secret>"},
		{"db://u:p%40ss@host/x", "db://u:<secret>@host/x"},
		{`{"api_key": "a \" b", "salary": 5100}`, `{"api_key": "<secret>", "salary": <field>}`},
		{`{\"password\":\"open sesame\"}`, `{\"password\":\"<secret>\"}`},
		{`{"salary": [5100, 5200], "n": 1}`, `{"salary": <field>, "n": 1}`},
		{"db:\n  password: open sesame\nx: 1", "db:\n  password: <secret>\nx: 1"},
		{"<a><password>open sesame</password> x</a>", "<a><password><secret></password> x</a>"},
		{"run --db-password sesame --token --v 1", "run --db-password <secret> --token --v 1"},
		{"PGPASSWORD=sesame psql", "PGPASSWORD=<secret> psql"},
		{"password = 'it''s open'", "password = '<secret>'"},
		{"password=(se)s&ame;x next", "password=<secret> next"},
		{"/a?token=sesame&page=2", "/a?token=<secret>&page=2"},
		{"?u=ann%2540example.org&v=1", "?u=<email>&v=1"},
		{`ann\u0040example.org ann&#64;example.org`, "<email> <email>"},
		{"paid DE89370400440532013000 ok", "paid <iban> ok"},
		{"to NL91 ABNA 0417 1643 00.", "to <iban>."},
		{"h $2y$10$" + strings.Repeat("ab.c", 13) + " ok", "h <secret> ok"},
		{"$argon2id$v=19$m=65536,t=3,p=4$c2FsdA$aGFzaA", "<secret>"},
		{"pbkdf2_sha256$600000$salt$aaaabbbbccccdddd=", "<secret>"},
		{"md5" + strings.Repeat("0f", 16), "<secret>"},
		{"eth0 00:00:5e:00:53:af, 00-00-5E-00-53-AF", "eth0 <mac>, <mac>"},
		{"mac:00:00:5e:00:53:af 0000.5e00.53af", "mac:<mac> <mac>"},
		{"ec2-203-0-113-9.example.com ip-10-0-3-14", "ec2-<ip>.example.com ip-<ip>"},
		{"203-0-113-9.dsl.example 10.1.2.3.443 > x", "<ip>.dsl.example <ip>.443 > x"},
		{"SIP/10.1.2.3 node/10.1.2.3 Main/10.1.2.3:80", "SIP/<ip> node/<ip> Main/<ip>:80"},
		{`{"dbPass":"x","Date of Birth":"1 May 1970"}`, `{"dbPass":"<secret>","Date of Birth":"<field>"}`},
		{`{"user":{"name":"Ann"},"item":{"name":"Pen"}}`, `{"user":{"name":"<field>"},"item":{"name":"Pen"}}`},
		{`[{"name":"Ann","age":3},{"name":"Pen"}]`, `[{"name":"<field>","age":3},{"name":"Pen"}]`},
		{`{"key":"smtp_password","value":"x"}`, `{"key":"smtp_password","value":"<secret>"}`},
		{`<add value="x" key="ApiKey"/>`, `<add value="<secret>" key="ApiKey"/>`},
		{"<customer><name>Ann</name></customer>", "<customer><name><field></name></customer>"},
		{"<address><a>1 Elm</a></address>", "<address><field></address>"},
		{"saw customer name=Ann van Lee at noon", "saw customer name=<field> at noon"},
		{"to address=4 rue de Lille, Paris n=1", "to address=<field> n=1"},
		{`{"author": "Ann Lee", "owner": "ops"}`, `{"author": "<field>", "owner": "ops"}`},
		{"From: Ann Lee <ann@example.org>", "From: <field> <<email>>"},
		{"lives at 12 Elm Tree Road now", "lives at <field> now"},
		{"user[password]=x API key: abc", "user[password]=<secret> API key: <secret>"},
		{"her password is hunter2. IDENTIFIED BY 'a b'", "her password is <secret>. IDENTIFIED BY '<secret>'"},
		{"sessionid=8f3a9c0d7e6b5a41", "sessionid=<secret>"},
		{`{"next_page_token":"YW5uQGV4YW1wbGUub3Jn"}`, `{"next_page_token":"<cursor>"}`},
		{`{"next_page_token":"` + credential + `"}`, `{"next_page_token":"<secret>"}`},
		{"define('DB_PASSWORD', 'a b');", "define('DB_PASSWORD', '<secret>');"},
		{`[["last_name", "Lee"], ["email", "phone"]]`, `[["last_name", "<field>"], ["email", "phone"]]`},
		{"Key (last_name)=(de Lee) already exists", "Key (last_name)=(<field>) already exists"},
		{"curl -u me:x1 a; mysql -uroot -px2 db", "curl -u me:<secret> a; mysql -uroot -p<secret> db"},
		{"machine a login b password sesame", "machine a login b password <secret>"},
		{"/a?sig=0123456789abcdef01&code=DE", "/a?sig=<secret>&code=DE"},
		{"UPDATE users SET name = 'Ann'", "UPDATE users SET name = '<field>'"},
		{`<field name="last_name">Lee</field>`, `<field name="last_name"><field></field>`},
		{"\x1b[36mpassword\x1b[0m=sesame", "\x1b[36mpassword\x1b[0m=<secret>"},
		{"pw1 but not pw12", "<secret> but not pw12"},
		{"a\n-----BEGIN RSA PRIVATE KEY-----\nxx\n-----END RSA PRIVATE KEY-----\nb", "a\n<secret>\nb"},
	} {
		text, want := sample[0], sample[1]
		masked := masker.Text(text)
		if got := classes(masked); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
		if again := masker.Text(masked); again != masked {
			t.Errorf("%q changed when masked again: %q", masked, again)
		}
	}
}

func TestLeavesOrdinaryText(t *testing.T) {
	for _, text := range []string{
		"2027-01-02 10:02:01.123456 +0000 INFO took 1.5 s, 1798884121000 ms", "2027-01-02T10:02:01+01:00",
		"commit 3f786850e387550fdab836ed7e6dc881de23001b", "123e4567-e89b-12d3-a456-426614174000",
		"std::vector x::date 1::text react@18.2.0 v1.26.8", "AbstractSingletonProxyFactoryBean2Impl",
		"/usr/lib/x86_64-linux-gnu/libQt5Core.so", `{"token_count": 12, "email": null}`, `{"zip": "90210"}`,
		"--- PASS: TestThing", "0.4111111111111111", "select id, email from users where id = 7", "100% & more",
		"schema 20260301101500", "Mozilla/5.0 Chrome/131.0.0.0 Safari/537.36", "blk_4000000000000000006",
		"version 6.1.1.0", `{"appVersion": "2.10.0.4"}`, "v1.2.3.4", "oid 1.3.6.1.4.1", "sessionid: 0x1000a",
		"req-00000000-0000-4000-8000-00000000abcd", "backup-2027-01-02-10-11-12.tar", "id 4000000000000000006",
		`{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}`, "/a?pageToken=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA&n=1",
		`{"id": "pi_3MtwBwLkdIwHu7ix28a3tqPa"}`, `{"name": "Pen", "value": 3}`, "addr=0x7ffd address=db:5432",
		"the password is wrong", "costs $5 or $6", "table name: orders", "libkmod2 30+20221128-1",
	} {
		if got := masker.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestPseudonymsAreStableAndKeyed(t *testing.T) {
	want := masker.Text("ann@example.org")
	for _, got := range []string{masker.Text("ANN@Example.org"), masker.Text("ann%40example.org"),
		masker.Value("ann@example.org")} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if masker.Text("bob@example.org") == want ||
		mask.New([]byte("other"), mask.Options{}).Text("ann@example.org") == want {
		t.Error("another value or key gave the same pseudonym")
	}
	if strings.Contains(masker.Text("salary=5100"), masker.Value("5100")) {
		t.Error("text of the agent's choosing gives a column's pseudonym")
	}
}

func TestEncodedValuesAreHidden(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		value := []string{credential, "ann@example.org", "4111111111111111", "203.0.113.77"}[random.IntN(4)]
		text := strings.Repeat("x ", random.IntN(5)) + strings.Repeat(" ", random.IntN(3)) + value +
			strings.Repeat(" y", random.IntN(3))
		for range 1 + random.IntN(2) {
			text = []string{
				base64.StdEncoding.EncodeToString([]byte(text)), base64.RawURLEncoding.EncodeToString([]byte(text)),
				hex.EncodeToString([]byte(text)), url.PathEscape(text),
			}[random.IntN(4)]
		}
		// Whatever is left may only be the padding, however it is decoded.
		masked := masker.Text(text)
		left := pseudonyms.ReplaceAllString(masked, " ")
		if left == masked || reveals(left, value, 3) {
			t.Fatalf("%q came through as %q", value, masked)
		}
	}
}

// reveals reports whether any five bytes of value can be read from text through these many encodings.
func reveals(text, value string, layers int) bool {
	for at := range len(value) - 4 {
		if strings.Contains(text, value[at:at+5]) {
			return true
		}
	}
	for word := range strings.FieldsSeq(text) {
		for shift := 0; layers > 0 && shift < min(4, len(word)); shift++ {
			// A decoder's error leaves what it read up to there.
			standard, _ := base64.RawStdEncoding.DecodeString(word[shift:])
			forURLs, _ := base64.RawURLEncoding.DecodeString(word[shift:])
			fromHex, _ := hex.DecodeString(word[shift:])
			unescaped, _ := url.PathUnescape(word[shift:])
			for _, decoded := range []string{string(standard), string(forURLs), string(fromHex), unescaped} {
				if reveals(decoded, value, layers-1) {
					return true
				}
			}
		}
	}
	return false
}

func TestSecretsAreNotRemembered(t *testing.T) {
	var remembered []string
	m := mask.New(nil, mask.Options{Credentials: []string{credential}, Remember: func(_, value string) {
		remembered = append(remembered, value)
	}})
	m.Text("ann@example.org password=sesame " + credential)
	m.Value("a note with " + credential)
	if len(remembered) != 1 || remembered[0] != "ann@example.org" {
		t.Errorf("remembered %q", remembered)
	}
}

func TestLines(t *testing.T) {
	long := strings.Repeat(" ", mask.MaxText-5) + "ann@example.org" + strings.Repeat(" ", mask.MaxText)
	text := "a\r\n\n-----BEGIN PRIVATE KEY-----\nplain\n-----END PRIVATE KEY-----\n" + long + "\nb\nann@exam"
	var got []string
	lines := masker.Lines(io.MultiReader(strings.NewReader(text), iotest.ErrReader(errors.New("lost"))))
	for lines.Next() {
		got = append(got, strings.TrimSpace(classes(lines.Line().Masked())))
	}
	got = append(got, lines.Err().Error())
	if want := "a||<secret>|<secret>|<secret>|<email>…[cut]|b|lost"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestNoContextExposesAValue(t *testing.T) {
	fragments := strings.Split(
		`password|email|=|:|::|"|'|\|%|%4|&|&#x4|;|<|>|--|[|{|}|@|.|://|⟦|⟧|⟦ip:aaaaaaaaaaaa⟧|4111|+1|é|a|QUJD|`+
			"-----BEGIN PRIVATE KEY|-----END |\x00|\xff|\n| |Bearer ", "|")
	random := rand.New(rand.NewPCG(3, 4))
	noise := func() (text string) {
		for range random.IntN(10) {
			text += fragments[random.IntN(len(fragments))]
		}
		return text
	}
	for range 5_000 {
		text := noise() + credential + noise() + " zed@zone.org " + noise() + " 198.51.100.23 " + noise()
		if masked := masker.Text(text); strings.Contains(masked, "battery") || strings.Contains(masked, "zed@") ||
			strings.Contains(masked, ".100.") {
			t.Fatalf("%q gave %q", text, masked)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"a@b.co ::1", `password="\`, "⟦ip:aaaaaaaaaaaa⟧%4", "://:@ &#x40; \\u12",
		"-----BEGIN PRIVATE KEY"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		masked := masker.Text(before + credential + after)
		if strings.Contains(masked, credential) || !utf8.ValidString(masked) {
			t.Errorf("got %q", masked)
		}
	})
}

func BenchmarkText(b *testing.B) {
	for name, piece := range map[string]string{
		"log": "2027-01-02 10:02:01 INFO GET /v1/orders/1234 status=200 user=ann@example.org from 10.1.2.3\n",
		"json": `{"time":"2027-01-02T10:02:01.123Z","level":"info","msg":"request served","path":"/v1/orders/1234",` +
			`"status":200,"trace_id":"4bf92f3577b34da6a3ce929d0e0e4736","client":"198.51.100.7"}` + "\n",
		"access": `198.51.100.7 - - [02/Jan/2027:10:02:01 +0000] "GET /shop/cart?item=12&n=3 HTTP/1.1" 200 5120 "-" ` +
			`"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36"` + "\n",
		"digits": "4111 ", "separators": "a=", "ats": "a@", "escapes": "%25", "quotes": `token='`, "word": "Ab",
		"spaces": "= ", "names": "name=a ",
	} {
		text := strings.Repeat(piece, mask.MaxText/len(piece))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				masker.Text(text)
			}
		})
	}
}
