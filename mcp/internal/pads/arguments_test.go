package pads_test

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

func envelopeWith(members string) string {
	return strings.TrimSuffix(padEnvelope, "}") + "," + members + "}"
}

func TestAllowedPathsThatWouldRestrictNothingAreRefused(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	agent := padAgentIn(t, padTree(t, map[string]string{"a": "a"}), daemon.URL)
	for members, want := range map[string]string{
		`"allowedPaths":["src"]`: `write it "allowed_paths"`, `"allowed_paths":["/src"]`: "/src",
	} {
		change := mcptest.Args{"envelope": envelopeWith(members)}
		expectText(t, agent.Fail("locker_send", argsWith(sendOf("a"), change)), "error.detail", want)
		expectText(t, agent.Fail("locker_deposit", argsWith(depositOf("x"), change)), "error.detail", want)
	}
	agent.Fail("locker_send", argsWith(sendOf("a"), mcptest.Args{"allowed_paths": []string{"/src"}}))
	if count := padCount(t, daemon.URL); count != 0 {
		t.Errorf("%d pads were made", count)
	}
}

func TestAnArgumentErrorIsShortAndSaidOnce(t *testing.T) {
	t.Parallel()
	agent, long := padAgent(t, testdaemon.Start(t).URL), strings.Repeat("é", 5000)
	for _, c := range []struct {
		tool, want string
		args       mcptest.Args
	}{
		{"locker_send", `write \"allowed_paths\"`, argsWith(sendOf("a"), mcptest.Args{"allowedPaths": "src"})},
		{"locker_send", "no argument", mcptest.Args{"files": "a"}},
		{"locker_send", "is required", nil},
		{"locker_deposit", "must be a string", depositOf(1)},
		{"locker_seal", "no argument", mcptest.Args{long: 1}},
	} {
		if text := agent.Fail(c.tool, c.args).Text; len(text) >= 300 || strings.Count(text, c.want) != 1 {
			t.Errorf("%s answered in %d bytes: %.600s", c.tool, len(text), text)
		}
	}
	if detail := agent.Fail("locker_send", sendOf(long)).String("error.detail"); len(detail) >= 300 {
		t.Errorf("a long path gave %d bytes", len(detail))
	}
}

func TestRefusalsKeepTheStatusesOfThePythonPackage(t *testing.T) {
	t.Parallel()
	agent := padAgent(t, testdaemon.Start(t).URL)
	created := agent.OK("locker_create", mcptest.Args{"payment_tx_hash": ""})
	block := func(payload string) mcptest.Args {
		return mcptest.Args{
			"pad_id": created.Get("pad_id"), "write_key": created.Get("write_key"), "payload": payload,
			"after_hash": "", "content_type": "",
		}
	}
	agent.OK("locker_append", block(padEnvelope))
	agent.Fail("locker_append", block("")).Expect(t, padWant{"error.status": 400})
	agent.Fail("locker_append", block(strings.Repeat("x", pad.MaxBlockBytes+1))).Expect(t, padWant{"error.status": 413})
	agent.Fail("locker_create", mcptest.Args{"ttl_seconds": 0}).Expect(t, padWant{"error.status": 422})
	agent.Fail("locker_create", mcptest.Args{"max_blocks": 5000}).Expect(t, padWant{"error.status": 422})
	agent.Fail("locker_deposit", mcptest.Args{"envelope": `{"a":1}`}).
		Expect(t, padWant{"error.status": 400, "partial.acknowledged": []string{}})
}

func TestADepositNeedsNoBudgetAndItsLinkHasALease(t *testing.T) {
	t.Parallel()
	agent := padAgent(t, testdaemon.Start(t).URL)
	deposited := agent.OK("locker_deposit",
		mcptest.Args{"envelope": strings.Replace(padEnvelope, `,"budget_usd":null`, "", 1)})
	agent.OK("locker_read_blocks", readOf(deposited)).Expect(t, padWant{"blocks.0.payload_utf8": padEnvelope})
	received := agent.OK("locker_receive", mcptest.Args{"link": deposited.Get("link")})
	if received.Get("lease_expires_at") == nil {
		t.Errorf("the link never expires: %s", received.Text)
	}
}

func TestADepositSaysWhenBlocksAreNotItsArtifacts(t *testing.T) {
	t.Parallel()
	agent := padAgent(t, testdaemon.Start(t).URL)
	expectText(t, agent.OK("locker_deposit", depositOf("a", "", "b")), "warnings.0", "artifact 1 is empty")
	expectText(t, agent.OK("locker_deposit", depositOf(strings.Repeat("x", pad.MaxBlockBytes+1), "b")),
		"warnings.0", "artifact 0 is over")
}
