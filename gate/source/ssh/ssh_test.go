//go:build unix

package ssh

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/internal/testbin"
)

// startServer returns the flags that reach a scratch sshd, and its folder of keys.
func startServer(t *testing.T) (flags []string, dir string) {
	const sshd = "/usr/sbin/sshd"
	if _, err := os.Stat(sshd); err != nil {
		testbin.Missing(t, "openssh-server")
	}
	account, err := user.Current()
	if err == nil && os.Geteuid() == 0 {
		err = os.MkdirAll("/run/sshd", 0o755) // as root, sshd confines itself there
	}
	if err != nil {
		t.Fatal(err)
	}
	dir, port := t.TempDir(), sourcetest.FreePort(t)
	for _, name := range []string{"host", "client"} {
		if output, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, name)).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	sourcetest.Serve(t, exec.Command(sshd, "-D", "-e", "-f", os.DevNull, "-h", dir+"/host", "-o", "ListenAddress=127.0.0.1:"+port,
		"-o", "AuthorizedKeysFile="+dir+"/client.pub", "-o", "StrictModes=no", "-o", "PidFile=none", "-o", "PasswordAuthentication=no",
		"-o", "SetEnv=HOME="+dir), port)
	return []string{"--host", account.Username + "@127.0.0.1:" + port, "--key", dir + "/client"}, dir
}

func TestCommands(t *testing.T) {
	flags, dir := startServer(t)
	host := sourcetest.Add(t, Kind(), append(flags, "--allow", "echo ...")...)
	run := func(argv ...string) sourcetest.Outcome { return host.Do(agent.Request{Argv: argv}) }
	if !run("echo", "ada@example.com", "$(id);", "it's", `a\`, "*", "~").Has(t, `⟧ $(id); it's a\\ * ~\n`, `"exit_code":0`).ByRule() {
		t.Error("an allowed command was asked")
	}
	if run("sh", "-c", "echo oops >&2; seq 50000; exit 3").Has(t, `"exit_code":3`, "oops", `"truncated":true`).ByRule() {
		t.Error("another command was approved by rule")
	}
	run("cat", dir+"/client").Has(t, "⟦secret:").Lacks(t, strings.Split(host.Env.Secret, "\n")[3])
	run().Has(t, "argv")

	host.Env.Limits.Time = 500 * time.Millisecond
	run("sleep", "2").Has(t, "deadline")
	host.Env.Limits.Time = time.Minute

	otherKey, err := os.ReadFile(dir + "/client.pub")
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
