package keys

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"pgregory.net/rapid"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

const message = "padlock-signature/1\n"

// useOpenSSH moves into an empty folder, with no agent.
func useOpenSSH(t *testing.T) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		testbin.Missing(t, "OpenSSH")
	}
	t.Chdir(t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
}

func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(message)
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v", program, args, err)
	}
	return output
}

// newKey returns the public key's line.
func newKey(t *testing.T, name string, args ...string) string {
	run(t, "ssh-keygen",
		append([]string{"-q", "-t", "ed25519", "-N", "", "-a", "1", "-C", "a comment", "-f", name}, args...)...)
	return strings.TrimSpace(read(t, name+".pub"))
}

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, name, content string) string {
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func signWith(t *testing.T, key string, prompt Prompt) []byte {
	t.Helper()
	signer, err := LoadSigner(key, prompt)
	if err != nil {
		t.Fatal(err)
	}
	signature, err := Sign(signer, []byte(message))
	if err != nil {
		t.Fatal(err)
	}
	return signature
}

// expectBoth asks us and ssh-keygen whether the signature counts.
func expectBoth(t *testing.T, want bool, allowedSigners, principal string, signature []byte) {
	t.Helper()
	path := write(t, "allowed", allowedSigners+"\n")
	cmd := exec.Command("ssh-keygen", "-Y", "verify", "-f", path, "-I", principal, "-n", Namespace, "-s",
		write(t, "signature", string(signature)))
	cmd.Stdin = strings.NewReader(message)
	output, theirs := cmd.CombinedOutput()

	allowed, ours := LoadAllowedSigners(path)
	key, err := Verify([]byte(message), signature)
	ours = errors.Join(ours, err)
	if ours == nil {
		ours = allowed.Check(principal, key, time.Now())
	}
	if (theirs == nil) != want || (ours == nil) != want {
		t.Errorf("%.70q as %q: want %v\nssh-keygen: %s\nours: %v", allowedSigners, principal, want, output, ours)
	} else if want && !bytes.Contains(output, []byte(Fingerprint(key))) {
		t.Errorf("our fingerprint is %s, but ssh-keygen says %s", Fingerprint(key), output)
	}
}

func TestEachKeyTypeAgreesWithOpenSSH(t *testing.T) {
	useOpenSSH(t)
	authority := newKey(t, "authority")
	for name, args := range map[string][]string{"ed25519": nil, "ecdsa": {"-t", "ecdsa"},
		"rsa": {"-t", "rsa", "-b", "1024"}} {
		line := "planner " + newKey(t, name, args...)
		expectBoth(t, true, line, "planner", signWith(t, name, nil))
		expectBoth(t, true, line, "planner", run(t, "ssh-keygen", "-Y", "sign", "-f", name, "-n", Namespace))
		expectBoth(t, false, line, "planner", run(t, "ssh-keygen", "-Y", "sign", "-f", name, "-n", "git"))
		run(t, "ssh-keygen", "-s", "authority", "-I", "id", "-n", "planner", name+".pub")
		expectBoth(t, true, "* cert-authority "+authority, "planner", signWith(t, name+"-cert.pub", nil))
	}
}

func TestAllowedSignersAgreeWithOpenSSH(t *testing.T) {
	useOpenSSH(t)
	fill := strings.NewReplacer("KEY", newKey(t, "key"), "OTHER", newKey(t, "other")).Replace
	signature := signWith(t, "key", nil)
	for _, test := range []struct {
		want            bool
		file, principal string
	}{
		{true, "# team\n\n  worker OTHER\nplanner\tKEY", "planner"},
		{true, "worker,planner KEY", "planner"},
		{true, `"the planner" KEY`, "the planner"},
		{true, "*@example.com KEY", "team/a@example.com"},
		{true, "pl?nner KEY", "planner"},
		{true, "planner OTHER\nplanner KEY", "planner"},
		{true, `planner namespaces="git,padlock-*" KEY`, "planner"},
		{true, `planner Valid-After="20200101",valid-before="299901011200Z" KEY`, "planner"},
		{true, "planner valid-before=\"20200101\" KEY\nplanner KEY", "planner"},
		{true, "worker ssh-mldsa-65 AAAADHNzaC1tbGRzYS02NQAAAAF4\nplanner KEY", "planner"},
		{false, "planner ssh-mldsa-65 AAAADHNzaC1tbGRzYS02NQAAAAF4", "planner"},
		{false, "", "planner"},
		{false, "# planner KEY", "planner"},
		{false, "KEY", "planner"},
		{false, "planner OTHER\nworker KEY", "planner"},
		{false, "planner KEY", "Planner"},
		{false, "planner KEY", "*"},
		{false, "planner KEY", "planner,worker"},
		{false, "*,!planner KEY", "planner"},
		{false, "[p]lanner KEY", "planner"},
		{false, `planner namespaces="git" KEY`, "planner"},
		{false, `planner namespaces="" KEY`, "planner"},
		{false, `planner namespaces=padlock-handoff KEY`, "planner"},
		{false, `planner namespaces="git",namespaces="*" KEY`, "planner"},
		{false, `planner valid-before="20200101" KEY`, "planner"},
		{false, `planner valid-after="29990101" KEY`, "planner"},
		{false, `planner valid-before="2999-01-01" KEY`, "planner"},
		{false, `planner valid-until="20200101" KEY`, "planner"},
		{false, "planner cert-authority KEY", "planner"},
	} {
		expectBoth(t, test.want, fill(test.file), test.principal, signature)
	}
}

func TestCertificatesAgreeWithOpenSSH(t *testing.T) {
	useOpenSSH(t)
	authority, key := newKey(t, "authority"), newKey(t, "key")
	certified := func(args ...string) []byte {
		run(t, "ssh-keygen", append(append([]string{"-s", "authority", "-I", "id"}, args...), "key.pub")...)
		return signWith(t, "key-cert.pub", nil)
	}
	line := "* cert-authority " + authority
	expectBoth(t, true, line, "planner", certified("-n", "planner", "-O", "force-command=true"))
	for _, args := range [][]string{{"-n", "worker"}, {}, {"-n", "planner", "-h"},
		{"-n", "planner", "-V", "20200101:20200102"}} {
		expectBoth(t, false, line, "planner", certified(args...))
	}
	for _, line := range []string{"worker cert-authority " + authority, "planner " + authority, "planner " + key,
		"* cert-authority " + key} {
		expectBoth(t, false, line, "planner", certified("-n", "planner"))
	}
}

func startAgent(t *testing.T) {
	dir, err := os.MkdirTemp("", "agent") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(dir, "socket")
	agent := exec.Command("ssh-agent", "-D", "-a", socket)
	output, _ := agent.StdoutPipe()
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = agent.Process.Kill(), agent.Wait(), os.RemoveAll(dir) })
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil { // printed once it listens
		t.Fatal(err)
	}
	t.Setenv("SSH_AUTH_SOCK", socket)
}

func TestSSHAgentSigns(t *testing.T) {
	useOpenSSH(t)
	startAgent(t)
	line := "planner " + newKey(t, "key")
	run(t, "ssh-add", "key")
	run(t, "ssh-keygen", "-p", "-a", "1", "-P", "", "-N", "passphrase", "-f", "key")
	fingerprint := strings.Fields(string(run(t, "ssh-keygen", "-l", "-f", "key.pub")))[1]
	for _, name := range []string{"agent", "key", "key.pub", fingerprint} {
		expectBoth(t, true, line, "planner", signWith(t, name, nil))
	}
	line = "planner " + newKey(t, "rsa", "-t", "rsa", "-b", "1024")
	run(t, "ssh-add", "rsa")
	write(t, "rsa", "")
	expectBoth(t, true, line, "planner", signWith(t, "rsa.pub", nil))
	for name, want := range map[string]string{"agent": "holds 2 keys", "SHA256:absent": "ssh-add"} {
		if _, err := LoadSigner(name, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPassphrase(t *testing.T) {
	useOpenSSH(t)
	line := "planner " + newKey(t, "key", "-N", "right")
	typing := func(text string) Prompt { return func(string) ([]byte, error) { return []byte(text), nil } }
	expectBoth(t, true, line, "planner", signWith(t, "key", typing("right")))
	for want, prompt := range map[string]Prompt{"ssh-add": nil, "incorrect": typing("wrong")} {
		if _, err := LoadSigner("key", prompt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func asOnWindows(text string) string {
	return "\ufeff\r\n" + strings.ReplaceAll(text, "\n", " \r\n") + "\r\n"
}

func TestFilesSavedOnWindows(t *testing.T) {
	useOpenSSH(t)
	line := newKey(t, "key")
	key, err := Verify([]byte(message), signWith(t, write(t, "windows", asOnWindows(read(t, "key"))), nil))
	if err != nil {
		t.Fatal(err)
	}
	allowed, err := LoadAllowedSigners(write(t, "allowed", "\ufeffplanner "+line+"\r\n"))
	if err != nil || allowed.Check("planner", key, time.Now()) != nil {
		t.Errorf("the key is not allowed: %v", err)
	}
	if _, err := LoadAllowedSigners(write(t, "allowed", "\xff\xfep\x00")); err == nil ||
		!strings.Contains(err.Error(), "UTF-16") {
		t.Errorf("UTF-16: %v", err)
	}
}

func TestRecipientsAndIdentitiesPairUp(t *testing.T) {
	useOpenSSH(t)
	native, _ := age.GenerateX25519Identity()
	write(t, "age", asOnWindows("# public key: …\n"+native.String()+"\n"))
	team := write(t, "team", asOnWindows("# team\n"+newKey(t, "ed25519")+"\n"+native.Recipient().String()+"\n"))
	recipients, err := ParseRecipients([]string{team, newKey(t, "rsa", "-t", "rsa", "-b", "2048")})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"age", "ed25519", "rsa"} {
		identities, err := LoadIdentities([]string{name}, nil)
		if err != nil {
			t.Fatal(err)
		}
		ciphertext, _ := age.EncryptReader(strings.NewReader(message), recipients...)
		plaintext, err := age.Decrypt(ciphertext, identities...)
		if err != nil {
			t.Fatal(name, err)
		}
		if text, _ := io.ReadAll(plaintext); string(text) != message {
			t.Errorf("%s decrypts to %q", name, text)
		}
	}
}

func TestMisplacedSecretsAreNotEchoed(t *testing.T) {
	useOpenSSH(t)
	newKey(t, "key")
	native, _ := age.GenerateX25519Identity()
	for _, secret := range []string{native.String(), read(t, "key")} {
		file := write(t, "secret", secret)
		_, asRecipient := ParseRecipients([]string{secret})
		_, asRecipients := ParseRecipients([]string{file})
		_, asSigner := LoadSigner(secret, nil)
		_, asIdentity := LoadIdentities([]string{secret}, nil)
		_, asAllowed := LoadAllowedSigners(file)
		for i, err := range []error{asRecipient, asRecipients, asSigner, asIdentity, asAllowed} {
			if err == nil || strings.Contains(err.Error(), secret[40:60]) {
				t.Errorf("use %d: %v", i, err)
			}
		}
	}
}

func TestPatternsMatchAsRegularExpressionsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab*?]{0,6}`).Draw(t, "pattern"),
			rapid.StringMatching(`[ab*]{0,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) +
			"$").MatchString(name)
		if match(pattern, name) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func FuzzAllowedSigners(f *testing.F) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIqI4910CfGV/VLbLTy6XXLKZwm/HZQSG/N0iAG0D29c"
	f.Add(`"a b",c* cert-authority,namespaces="x",valid-after="20200101Z" ` + key)
	f.Add("# c\nplanner " + key)
	f.Fuzz(func(t *testing.T, text string) {
		allowed, err := parseAllowedSigners("file", text)
		if err != nil {
			return
		}
		for _, entry := range allowed.entries {
			if allowed.Check("\x00", entry.key, time.Now()) == nil && !strings.ContainsAny(text, "*?\x00") {
				t.Fatal("a name that the file does not hold is allowed")
			}
		}
	})
}
