//go:build unix

package testserver

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// SSH starts sshd, and returns USER@HOST:PORT and the file of a key that logs in there.
func SSH(t testing.TB) (host, keyFile string) {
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
	dir, port := t.TempDir(), freePort(t)
	for _, name := range []string{"host", "client"} {
		if output, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f",
			filepath.Join(dir, name)).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	serve(t, exec.Command(sshd, "-D", "-e", "-f", os.DevNull, "-h", dir+"/host", "-o", "ListenAddress=127.0.0.1:"+port,
		"-o", "AuthorizedKeysFile="+dir+"/client.pub", "-o", "StrictModes=no", "-o", "PidFile=none",
		"-o", "PasswordAuthentication=no",
		"-o", "SetEnv=HOME="+dir), port)
	return account.Username + "@127.0.0.1:" + port, dir + "/client"
}
