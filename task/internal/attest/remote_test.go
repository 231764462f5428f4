package attest

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPublicRemote(t *testing.T) {
	for remote, want := range map[string]string{
		"https://example.com/team/app.git":               "https://example.com/team/app.git",
		"https://bot:SECRET@example.com:8443/app.git":    "https://example.com:8443/app.git",
		"https://SECRET@example.com/app.git":             "https://example.com/app.git",
		"https://bot:SE@CRET@example.com/app.git":        "https://example.com/app.git",
		"https://example.com/app.git?token=SECRET#other": "https://example.com/app.git",
		"ssh://git@example.com/app.git":                  "ssh://example.com/app.git",
		"git@example.com:team/app.git":                   "example.com:team/app.git",
		"bot:SECRET@example.com:app.git":                 "example.com:app.git",
		"../app":                                         "../app",
		"https://bot:123/SECRET@example.com/app.git":     "",
		"https://SECRET#x@example.com/app.git":           "",
		"hg::https://bot:SECRET@example.com/app":         "",
		"ext::sshpass -p SECRET ssh example.com %S app":  "",
	} {
		if got := publicRemote(remote); got != want {
			t.Errorf("publicRemote(%q) = %q, want %q", remote, got, want)
		}
	}
}

func TestNoPasswordSurvivesWhateverItHolds(t *testing.T) {
	pieces := []string{"SECRET", "/", "@", ":", "?", "#", "%", "%40", "%2F", " ", "[", "]", "://", "80", `\`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var password string
		for range 1 + random.IntN(6) {
			password += pieces[random.IntN(len(pieces))]
		}
		for _, before := range []string{"https://bot:", "https://", "ssh://bot:", "bot:"} {
			remote := before + password + "@example.com/app.git"
			if got := publicRemote(remote); strings.Contains(strings.ToUpper(got), "SECRET") {
				t.Fatalf("publicRemote(%q) = %q", remote, got)
			}
		}
	}
}
