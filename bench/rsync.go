package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const sshd = "/usr/sbin/sshd"

// transferRows sets padlock send and receive against rsync over ssh, there and back, on random bytes.
func (b *bench) transferRows() error {
	if !isInstalled("rsync") || !isInstalled(sshd) {
		fmt.Fprintln(os.Stderr, "rsync or sshd is not installed (Debian: rsync, openssh-server), so it is not compared")
		return nil
	}
	buildErr := b.build("./cmd/padlock")
	daemon, daemonErr := b.startDaemon()
	ssh, err := b.startSSH()
	if err := cmp.Or(buildErr, daemonErr, err); err != nil {
		return err
	}
	for _, size := range []struct {
		mebibytes int
		target    float64
	}{{60, 2.5}, {200, 1}} {
		data := make([]byte, size.mebibytes<<20)
		_, _ = rand.Read(data) // It never fails.
		if err := b.write("random.bin", data); err != nil {
			return err
		}
		name := fmt.Sprintf("padlock send and receive of %d MiB, against rsync", size.mebibytes)
		if err := b.compare(row{name: name, against: "rsync over ssh", target: size.target}, daemon,
			b.rsyncAndBack(ssh, "random.bin"), b.transfer(daemon, "random.bin")); err != nil {
			return err
		}
	}
	return nil
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// startSSH runs an sshd on loopback that accepts only a new key, and returns the command that reaches it.
func (b *bench) startSSH() (ssh string, err error) {
	key, address := filepath.Join(b.dir, "key"), freeAddress()
	keygen := exec.CommandContext(b.ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	if output, err := keygen.CombinedOutput(); err != nil {
		return "", fmt.Errorf("ssh-keygen: %w: %s", err, output)
	}
	cmd := b.command(sshd, nil, "-D", "-e", "-f", os.DevNull, "-h", key, "-o", "ListenAddress="+address,
		"-o", "AuthorizedKeysFile="+key+".pub", "-o", "AuthenticationMethods=publickey", "-o", "StrictModes=no",
		"-o", "PidFile=none", "-o", "LogLevel=FATAL")
	cmd.Stderr = os.Stderr
	return "ssh -F none -i key -o IdentitiesOnly=yes -o BatchMode=yes -o UserKnownHostsFile=known_hosts " +
		"-o StrictHostKeyChecking=accept-new -p " + portOf(address), b.listen(address, cmd)
}

// rsyncAndBack times a synced copy of a file to the sshd, and a copy of that one back.
func (b *bench) rsyncAndBack(ssh, file string) func() (result, error) {
	there, back := filepath.Join(b.dir, "there"), filepath.Join(b.dir, "back")
	rsync := func(args ...string) error {
		cmd := exec.CommandContext(b.ctx, "rsync", append([]string{"--protect-args", "--rsh", ssh}, args...)...)
		cmd.Dir = b.dir
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("rsync: %w: %s", err, output)
		}
		return nil
	}
	return func() (result, error) {
		defer os.Remove(there)
		defer os.Remove(back)
		return repeat(1, timed(func() error {
			return cmp.Or(rsync("--fsync", file, "127.0.0.1:"+there), rsync("127.0.0.1:"+there, back))
		}))
	}
}
