//go:build unix

package ssh

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/internal/test/testserver"
)

func TestCommands(t *testing.T) {
	address, keyFile := testserver.SSH(t)
	flags := []string{"--host", address, "--key", keyFile}
	host := sourcetest.Add(t, Kind(), append(flags, "--allow", "echo ...")...)
	run := func(argv ...string) sourcetest.Outcome { return host.Do(agent.Request{Argv: argv}) }
	if !run("echo", "$(id);", "it's", `a\`, "*", "~").Has(t, `"$(id); it's a\\ * ~\n`,
		`"exit_code":0`).ByRule() {
		t.Error("an allowed command was asked")
	}
	if run("echo", "ada@example.com").Has(t, "⟦email:").ByRule() {
		t.Error("a rule approved masking a value that the agent made up")
	}
	if run("sh", "-c", "echo oops >&2; seq 50000; exit 3").Has(t, `"exit_code":3`, "oops",
		`"truncated":true`).ByRule() {
		t.Error("another command was approved by rule")
	}
	run("cat", keyFile).Has(t, "⟦secret:").Lacks(t, strings.Split(host.Env.Secret, "\n")[3])
	run("sh", "-c", `printf 'id,pin\n1,x4321\n\npassword:\n  sesame\n' >&2`).Has(t, `"stderr":"id,pin\n1,⟦secret:`).
		Lacks(t, "x4321", "sesame")
	run().Has(t, "argv")

	host.Env.Limits.Time = 500 * time.Millisecond
	run("sleep", "2").Has(t, "deadline")
	host.Env.Limits.Time = time.Minute

	otherKey, err := os.ReadFile(keyFile + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	host.Source.(*settings).HostKey = string(otherKey)
	run("echo").Has(t, "not the pinned one")
	if _, err := sourcetest.TryAdd(t, Kind(), append(flags, "--host-key", "SHA256:other")...); err == nil {
		t.Error("a wrong fingerprint was accepted")
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, command string
		want             bool
	}{
		{"df -h", "df -h", true},
		{"df -h", "df -h x", false},
		{"systemctl status *", "systemctl status web", true},
		{"systemctl status *", "systemctl status -Hother", false},
		{"journalctl --unit=*", "journalctl --unit=web", true},
		{"cat /var/log/*", "cat /var/log/syslog", true},
		{"ls /var/log/*", "ls /var/log/..", false},
		{"cat /var/log/*", "cat /var/log/a/b", false},
		{"id ...", "id", true},
		{"id ...", "id a b", true},
		{"find . ...", "find . -delete", false},
	} {
		if matches(c.pattern, strings.Fields(c.command)) != c.want {
			t.Errorf("%+v", c)
		}
	}
	for _, pattern := range []string{"", "*", "...", "ls ... x", "ls [", `grep "a b"`} {
		if checkPattern(pattern) == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}
