package pads_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

func padCount(t *testing.T, url string) int64 {
	t.Helper()
	c, _ := client.New(client.Config{URL: url})
	health, err := c.Health(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return health.Pads.Total - 1 // the demo
}

func TestAFailedDepositSaysWhatItLeft(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	envelopeHead := pad.Hash{}.Next([]byte(padEnvelope))
	other := strings.Repeat("a", 64)
	for _, test := range []struct {
		cause, status, uncertain string
		layer                    testproxy.Layer
		more                     padWant
	}{
		{
			"creation_refused", "not_created", "", testproxy.Answer("/v1/pads", 422, `{"detail":[{"msg":"x"}]}`),
			padWant{"error.status": 422},
		},
		{"creation_outcome_unknown", "unknown", "create", testproxy.Answer("/v1/pads", 500, "Internal Server Error"),
			padWant{
				"error.status": 500, "pad_id": nil, "partial.recovery": "capabilities_not_received",
				"partial.capabilities": nil,
			}},
		{
			"creation_capabilities_unreadable", "unknown", "create", testproxy.Set("/v1/pads", "write_key", ""),
			padWant{"error.kind": "deposit_failed"},
		},
		{
			"append_refused", "partial", "", testproxy.Answer("/append", 410,
				`{"error":"gone","detail":"pad is expired"}`), padWant{"error.status": 410},
		},
		{"append_outcome_unknown", "partial", "append 1", testproxy.DropReply("/append", 2),
			padWant{
				"error.status": 0, "partial.acknowledged": []string{"create", "append 0"},
				"partial.recovery": "capabilities_returned",
			}},
		{"append_acknowledgment_mismatch", "partial", "append 1 (acknowledged at sequence 0)",
			testproxy.Set("/append", "seq", 0),
			padWant{
				"error.kind": "verification_failed", "integrity.suffix": "seq",
				"integrity.acknowledged_prefix_head": envelopeHead,
				"integrity.expected_head":            envelopeHead.Next([]byte("x")),
			}},
		{
			"append_acknowledgment_mismatch", "partial", "append 0", testproxy.Set("/append", "curr_hash", other),
			padWant{"integrity.suffix": "acknowledgment", "integrity.server_head_hash": nil},
		},
		{"seal_outcome_unknown", "partial", "seal", testproxy.DropReply("/seal", 1), nil},
		{
			"seal_state_unexpected", "partial", "seal", testproxy.Set("/seal", "state", "open"),
			padWant{"integrity.suffix": "state"},
		},
		{
			"seal_head_mismatch", "partial", "seal", testproxy.Set("/seal", "head_hash", other), padWant{
				"integrity.suffix": "head", "integrity.server_head_hash": other,
			},
		},
	} {
		result := padAgent(t,
			testproxy.Start(t, daemon.URL, test.layer, testproxy.BaseRoutes).URL).Fail("locker_deposit", depositOf("x"))
		result.Expect(t, padWant{
			"partial.cause": test.cause, "partial.status": test.status, "partial.automatic_recovery": false,
			"partial.uncertain":           strings.FieldsFunc(test.uncertain, func(rune) bool { return false }),
			"partial.capabilities.pad_id": result.Get("pad_id"),
		})
		result.Expect(t, test.more)
		expectKeys(t, result, "partial", "status cause detail classification_basis acknowledged uncertain recovery "+
			"capabilities automatic_recovery note continuation uncertain_note capabilities_note")
		if (result.Get("partial.classification_basis") != nil) != strings.HasSuffix(test.cause, "_outcome_unknown") {
			t.Errorf("%s: wrong classification_basis", test.cause)
		}
	}
	padAgent(t, testproxy.Start(t, daemon.URL,
		testproxy.Set("/v1/deposits", "head_hash", other)).URL).Fail("locker_deposit", depositOf("x")).
		Expect(t, padWant{"error.cause": "seal_head_mismatch", "link": nil})
}

func TestADefiniteRefusalCreatesNothing(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t, "LOCKER_MAX_DEPOSIT_BYTES=256KiB")
	agent := padAgent(t, daemon.URL)
	for detail, change := range map[string]mcptest.Args{
		"LOCKER_MAX_PAD_BYTES":          {"artifacts": []string{strings.Repeat("x", pad.DefaultMaxPadBytes)}},
		"missing required field":        {"envelope": strings.Replace(padEnvelope, `"task_id":"t",`, "", 1)},
		"must be from 1 to 2592000":     {"ttl_seconds": 0},
		"a string, an object or an arr": {"artifacts": []int{1}},
	} {
		result := agent.Fail("locker_deposit", argsWith(depositOf(), change))
		result.Expect(t, padWant{"partial.status": "not_created", "partial.cause": "invalid_request", "pad_id": nil})
		expectText(t, result, "error.detail", detail)
	}
	if count := padCount(t, daemon.URL); count != 0 {
		t.Errorf("%d pads were made", count)
	}
	daemon.Stop()
	down := padAgent(t, daemon.URL).Fail("locker_deposit", depositOf())
	down.Expect(t, padWant{"error.status": 0, "partial.status": "not_created", "partial.cause": "daemon_unreachable"})
	expectText(t, down, "error.detail", "go run ./cmd/lockerd")
}

func TestTheCreateTokenIsSentAndAskedFor(t *testing.T) {
	t.Parallel()
	setting := "LOCKER_CREATE_TOKEN=" + pad.NewSecret()
	url := testdaemon.Start(t, setting).URL
	padAgent(t, url, setting).OK("locker_deposit", depositOf("x"))
	refused := padAgent(t, url).Fail("locker_deposit", depositOf("x"))
	refused.Expect(t, padWant{"error.status": 401, "partial.status": "not_created"})
	expectText(t, refused, "error.detail", "LOCKER_CREATE_TOKEN")
}

func TestArgumentsSentAsStringsKeepTheirBytes(t *testing.T) {
	t.Parallel()
	stateDir, spaced := t.TempDir(), strings.ReplaceAll(padEnvelope, ",", ", ")
	agent := padAgent(t, testdaemon.Start(t).URL, "PADLOCK_STATE_DIR="+stateDir)
	deposited := agent.OK("locker_deposit", mcptest.Args{
		"envelope": spaced, "artifacts": `["a", {"b": 1.0}]`, "ttl_seconds": "60", "once": "true",
	})
	agent.OK("locker_read_blocks", argsWith(readOf(deposited), mcptest.Args{"to_block": "2"})).
		Expect(t, padWant{
			"blocks.0.payload_utf8": spaced, "blocks.1.payload_utf8": "a", "blocks.2.payload_utf8": `{"b": 1.0}`,
		})
	expectText(t, deposited, "link", deposited.String("read_ticket"))
	kept, err := state.Open(stateDir).Pads()
	if err != nil || len(kept) != 1 || kept[0].PadID != deposited.String("pad_id") ||
		strings.Contains(deposited.Text, kept[0].WriteKey) {
		t.Errorf("the write key belongs in the state file alone: %d records, %v", len(kept), err)
	}
}

func TestNoDroppedReplyHarmsADeposit(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	const replies = 4 // health, deposit, mint and export
	for nth := 1; nth <= replies; nth++ {
		proxy := testproxy.Start(t, daemon.URL, testproxy.DropReply("", nth))
		agent := padAgent(t, proxy.URL)
		link := agent.OK("locker_deposit", argsWith(depositOf("x"), mcptest.Args{"once": false})).Get("link")
		agent.OK("locker_receive", mcptest.Args{"link": link}).Expect(t, padWant{"items.0.text": "x"})
		if padCount(t, daemon.URL) != int64(nth) || len(proxy.Requests("")) != replies+1 {
			t.Errorf("reply %d: %d pads after %d requests", nth, padCount(t, daemon.URL), len(proxy.Requests("")))
		}
	}
}

func TestAPaidPadIsRecoveredByANewProcess(t *testing.T) {
	t.Parallel()
	node := paytest.Start(t)
	daemon := testdaemon.Start(t, "LOCKER_MODE=txid", "BASE_RPC_URL="+node.URL,
		"PAYMENT_WALLET_ADDRESS="+paytest.Wallet)
	for tool, call := range map[string]struct {
		route string
		args  mcptest.Args
	}{"locker_deposit": {"/v1/deposits", depositOf("x")}, "locker_create": {"/v1/pads", mcptest.Args{}}} {
		before := padCount(t, daemon.URL)
		proxy := testproxy.Start(t, daemon.URL, testproxy.DropReply(call.route, 2))
		env := []string{"PADLOCK_STATE_DIR=" + t.TempDir(), "LOCKER_RETRY_SECONDS=0"}
		agent := padAgent(t, proxy.URL, env...)
		agent.Fail(tool, call.args).Expect(t, padWant{
			"error.status": 402, "error.challenge.recipient": paytest.Wallet,
			"error.challenge.amount_units": json.Number("2000"),
		})

		paid := argsWith(call.args, mcptest.Args{"payment_tx_hash": node.Pay([20]byte{1}, 2000).Hex()})
		expectText(t, agent.Fail(tool, paid), "error.detail", "do not pay again")
		if padAgent(t, proxy.URL, env...).OK(tool, paid); padCount(t, daemon.URL) != before+1 {
			t.Errorf("%s: one payment bought %d pads", tool, padCount(t, daemon.URL)-before)
		}
		padAgent(t, proxy.URL).Fail(tool, paid).Expect(t, padWant{"error.status": 409})
	}
}
