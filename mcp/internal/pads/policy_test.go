package pads_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

// plannerKey writes a new private key, and an allowed-signers file that lists it.
func plannerKey(t *testing.T) (key, signers string) {
	public, private, _ := ed25519.GenerateKey(nil)
	block, _ := ssh.MarshalPrivateKey(private, "")
	sshPublic, _ := ssh.NewPublicKey(public)
	dir := padTree(t, map[string]string{
		"key": string(pem.EncodeToMemory(block)), "signers": "planner " + string(ssh.MarshalAuthorizedKey(sshPublic)),
	})
	return filepath.Join(dir, "key"), filepath.Join(dir, "signers")
}

func expectEveryReadRefused(t *testing.T, reader *mcptest.Session, deposited mcptest.Result, cause string) {
	t.Helper()
	for tool, args := range map[string]mcptest.Args{
		"locker_receive": {"link": deposited.Get("link")}, "locker_read_blocks": readOf(deposited),
		"locker_manifest": argsWith(readOf(deposited), mcptest.Args{"to_block": nil}),
	} {
		result := reader.Fail(tool, args)
		if result.Expect(t, padWant{"error.cause": cause, "verdict": "failed"}); strings.Contains(result.Text,
			"the plan") {
			t.Errorf("%s let content through", tool)
		}
	}
}

func TestNoToolBypassesTheAllowedSigners(t *testing.T) {
	t.Parallel()
	url := testdaemon.Start(t).URL
	key, signers := plannerKey(t)
	strangersKey, _ := plannerKey(t)
	reader := padAgent(t, url, "PADLOCK_ALLOWED_SIGNERS="+signers)
	deposit := func(env ...string) mcptest.Result {
		return padAgent(t, url, env...).OK("locker_deposit", depositOf("the plan"))
	}
	signed := deposit("PADLOCK_SIGN_KEY=" + key)
	vouched := padWant{
		"signer.vouched": true, "signer.principal": "planner", "signer.fingerprint": signed.String("signed_by"),
	}
	reader.OK("locker_receive", mcptest.Args{"link": signed.Get("link")}).Expect(t, vouched)
	reader.OK("locker_read_blocks", readOf(signed)).Expect(t, vouched)
	expectText(t, padAgent(t, url).OK("locker_receive", mcptest.Args{"link": signed.Get("link")}), "signer.note",
		"not vouched for")

	expectEveryReadRefused(t, reader, deposit(), "signature_required")
	expectEveryReadRefused(t, reader, deposit("PADLOCK_SIGN_KEY="+strangersKey), "signer_not_allowed")
	expectEveryReadRefused(t, padAgent(t, url, "PADLOCK_AS=reviewer"), signed, "wrong_recipient")

	hidden := deposit("PADLOCK_ENCRYPT=true")
	reader.Fail("locker_receive", mcptest.Args{"link": hidden.Get("link")}).Expect(t,
		padWant{"error.cause": "signature_required"})
	reader.Fail("locker_read_blocks", readOf(hidden)).Expect(t, padWant{"error.kind": "refused_by_settings"})

	replacement := padAgentIn(t, padTree(t, map[string]string{"signers": "* forged"}), url,
		"PADLOCK_SIGN_KEY="+key).OK("locker_send", sendOf("signers"))
	overwrite := mcptest.Args{"link": replacement.Get("link"), "save_to": ".", "overwrite": true}
	expectText(t, padAgentIn(t, filepath.Dir(signers), url, "PADLOCK_ALLOWED_SIGNERS=signers").Fail("locker_receive",
		overwrite), "error.detail", "own key")

	if err := os.WriteFile(signers, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expectEveryReadRefused(t, reader, signed, "signer_not_allowed")
}

func TestNoToolWritesPlainTextWhenSetToEncrypt(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	identity, _ := age.GenerateX25519Identity()
	dir := padTree(t, map[string]string{"identity": identity.String(), "file": "the plan"})
	key, signers := plannerKey(t)
	open := padAgent(t, daemon.URL).OK("locker_create", nil)
	reader := padAgentIn(t, dir, daemon.URL, "PADLOCK_IDENTITY=identity", "PADLOCK_ALLOWED_SIGNERS="+signers)
	for _, setting := range []string{"PADLOCK_ENCRYPT=true", "PADLOCK_RECIPIENT=" + identity.Recipient().String()} {
		writer := padAgentIn(t, dir, daemon.URL, setting, "PADLOCK_SIGN_KEY="+key)
		for _, sent := range []mcptest.Result{writer.OK("locker_deposit", depositOf("the plan")),
			writer.OK("locker_send", sendOf("file"))} {
			reader.OK("locker_receive", mcptest.Args{"link": sent.Get("link")}).Expect(t, padWant{
				"encrypted": true, "signer.vouched": true, "items.0.text": "the plan",
			})
			link, _ := pad.ParseLink(sent.String("link"))
			link.Key = ""
			padAgent(t, daemon.URL).Fail("locker_receive", mcptest.Args{"link": link.String()}).Expect(t,
				padWant{"error.kind": "no_key"})
		}
		writer = padAgent(t, daemon.URL, setting)
		writer.Fail("locker_create", nil).Expect(t, padWant{"error.kind": "refused_by_settings"})
		writer.Fail("locker_append", mcptest.Args{
			"pad_id": open.Get("pad_id"), "write_key": open.Get("write_key"), "payload": padEnvelope,
		}).
			Expect(t, padWant{"error.kind": "refused_by_settings"})
	}
	for name, content := range padContents(filepath.Dir(daemon.DBPath)) {
		if strings.Contains(content, "the plan") || strings.Contains(content, "planner") {
			t.Errorf("%s holds plain text", name)
		}
	}
}

func TestABadSettingStopsStartUp(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"LOCKER_URL=nowhere": "LOCKER_URL", "LOCKER_TOOLS=pad": "choose from",
		"LOCKER_ALLOWED_HOSTS=*.example": "LOCKER_ALLOWED_HOSTS",
		"LOCKER_WORKDIR=missing":         "LOCKER_WORKDIR", "PADLOCK_ENCRYPT=perhaps": "PADLOCK_ENCRYPT",
		"PADLOCK_SIGN_KEY=missing": "missing", "PADLOCK_ALLOWED_SIGNERS=missing": "missing",
	} {
		cmd := mcptest.Command(t, mcptest.Options{Env: []string{setting}})
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 ||
			!strings.Contains(string(output), want) {
			t.Errorf("%s: exit %d, %s", setting, cmd.ProcessState.ExitCode(), output)
		}
	}
}
