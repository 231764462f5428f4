package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

func TestComposePassesEveryDaemonSetting(t *testing.T) {
	t.Parallel()
	fixedByTheImage := []string{"LOCKER_HOST", "LOCKER_PORT", "LOCKER_DB_PATH"}
	help, err := exec.Command(testbin.Path(t, "lockerd"), "--help").Output()
	must(t, err)
	variables := regexp.MustCompile(`\[\$(\w+)\]`).FindAllStringSubmatch(string(help), -1)
	if len(variables) <= len(fixedByTheImage) {
		t.Fatalf("no settings in:\n%s", help)
	}
	for _, file := range []string{"deploy/services.yml", ".env.example"} {
		text, err := os.ReadFile(filepath.Join(testbin.Root(), file))
		must(t, err)
		for _, match := range variables {
			if name := match[1]; !slices.Contains(fixedByTheImage, name) &&
				!regexp.MustCompile(`\b`+name+`[:=]`).Match(text) {
				t.Errorf("%s lacks %s", file, name)
			}
		}
	}
}

// Some clones turn a symbolic link into a text file, and others turn LF into CRLF.
func TestTheTreeSuitsEveryClone(t *testing.T) {
	t.Parallel()
	listing, err := exec.Command("git", "-C", testbin.Root(), "ls-files", "--stage", "--eol").Output()
	if err != nil {
		t.Skip("this tree is not a git checkout:", err)
	}
	for line := range strings.Lines(string(listing)) {
		isScript := strings.HasSuffix(line, ".sh\n")
		if strings.HasPrefix(line, "120000") || isScript && !regexp.MustCompile(`eol=lf|attr/-text`).MatchString(line) {
			t.Errorf("a clone may change this file: %s", line)
		}
	}
}
