package pads_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

const padEnvelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"planner","to_agent":"worker",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

type padWant = map[string]any

func padAgent(t *testing.T, url string, env ...string) *mcptest.Session {
	t.Helper()
	return padAgentIn(t, "", url, env...)
}

func padAgentIn(t *testing.T, dir, url string, env ...string) *mcptest.Session {
	t.Helper()
	return mcptest.Start(t, mcptest.Options{Dir: dir, Env: append(env, "LOCKER_URL="+url)})
}

func depositOf(artifacts ...any) mcptest.Args {
	return mcptest.Args{"envelope": json.RawMessage(padEnvelope), "artifacts": artifacts}
}

func readOf(deposited mcptest.Result) mcptest.Args {
	return mcptest.Args{
		"pad_id": deposited.Get("pad_id"), "ticket": deposited.Get("read_ticket"),
		"expected_head_hash": deposited.Get("head_hash"), "to_block": 9999,
	}
}

func argsWith(args mcptest.Args, changes mcptest.Args) mcptest.Args {
	args = maps.Clone(args)
	maps.Copy(args, changes)
	maps.DeleteFunc(args, func(_ string, value any) bool { return value == nil })
	return args
}

func expectKeys(t *testing.T, result mcptest.Result, path, keys string) {
	t.Helper()
	object, _ := result.Get(path).(map[string]any)
	if got, want := slices.Sorted(maps.Keys(object)), slices.Sorted(strings.FieldsSeq(keys)); !slices.Equal(got, want) {
		t.Errorf("%q has the keys %v, want %v", path, got, want)
	}
}

func expectText(t *testing.T, result mcptest.Result, path, part string) {
	t.Helper()
	if !strings.Contains(result.String(path), part) {
		t.Errorf("%s lacks %q in %.1500s", path, part, result.Text)
	}
}

// realDiff is git's own diff between two of this repository's files.
func realDiff(t *testing.T) string {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Missing(t, "git")
	}
	diff, _ := exec.Command("git", "diff", "--no-index", filepath.Join(testbin.Root(), "pad", "chain.go"),
		filepath.Join(testbin.Root(), "pad", "wire.go")).Output()
	if !strings.HasPrefix(string(diff), "diff --git") {
		t.Fatalf("git printed %.200q", diff)
	}
	return string(diff)
}

func TestOneAgentDepositsAndAnotherVerifiesAfterARestart(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	diff, note := realDiff(t), "\ufeffnaïve 日本語 🔒 <b>&\u2028\r\n"
	for _, url := range []string{daemon.URL + "/", testproxy.Start(t, daemon.URL, testproxy.BaseRoutes).URL} {
		deposited := padAgent(t, url).OK("locker_deposit", argsWith(depositOf(diff, note), mcptest.Args{"once": false}))
		expectKeys(t, deposited, "", "pad_id read_ticket head_hash head_source server_head_hash status link")
		deposited.Expect(t, padWant{
			"status": "sealed", "head_source": "locally_computed", "server_head_hash": deposited.Get("head_hash"),
		})
		daemon.Restart()

		reader := padAgent(t, url)
		read := reader.OK("locker_read_blocks", readOf(deposited))
		read.Expect(t, padWant{
			"integrity.verdict": "trusted_head_match", "integrity.chain_valid": true, "integrity.blocks_verified": 3,
			"integrity.payloads":              "untrusted",
			"integrity.expected_head.matches": true, "from": 0, "to": 2, "count": 3, "total_blocks": 3, "sealed": true,
			"blocks.0.payload_utf8": padEnvelope, "blocks.1.payload_utf8": diff, "blocks.2.payload_b64": []byte(note),
			"blocks.2.prev_hash": read.Get("blocks.1.curr_hash"), "blocks.2.curr_hash": deposited.Get("head_hash"),
			"blocks.2.payload_utf8_source": "client-derived",
		})
		expectKeys(t, read, "integrity", "chain_valid blocks_verified payloads note expected_head verdict")
		expectKeys(t, read, "integrity.expected_head", "supplied checked matches expected observed detail")
		expectKeys(t, read, "blocks.0",
			"seq prev_hash curr_hash payload_b64 payload_utf8 payload_utf8_source created_at")

		received := reader.OK("locker_receive", mcptest.Args{"link": deposited.Get("link")})
		received.Expect(t, padWant{
			"envelope.task_id": "t", "items.0.text": diff, "items.1.text": note, "next_cursor": nil,
			"lease_expires_at": nil,
		})
		if !strings.HasPrefix(received.Text, `{"verdict":"trusted_head_match"`) || read.Get("lease_expires_at") == nil {
			t.Errorf("the verdict is not first, or read_ticket has no lease: %.200s", received.Text)
		}
	}
}

func TestAPadIsBuiltBlockByBlock(t *testing.T) {
	t.Parallel()
	agent := padAgent(t, testdaemon.Start(t).URL)
	created := agent.OK("locker_create", mcptest.Args{"ttl_seconds": "60", "max_blocks": 3.0, "payment_tx_hash": nil})
	expectKeys(t, created, "", "pad_id write_key read_ticket")
	writer := mcptest.Args{"pad_id": created.Get("pad_id"), "write_key": created.Get("write_key")}
	reader := mcptest.Args{"pad_id": created.Get("pad_id"), "ticket": created.Get("read_ticket")}
	agent.OK("locker_read_blocks", reader).Expect(t, padWant{"to": 0, "count": 0, "blocks": []int{}, "sealed": false})

	refused := agent.Fail("locker_append", argsWith(writer, mcptest.Args{"payload": "no envelope"}))
	refused.Expect(t, padWant{"error.status": 400})
	expectText(t, refused, "error.detail", "locker daemon error 400: block 0 invalid envelope")
	first := agent.OK("locker_append", argsWith(writer, mcptest.Args{"payload": padEnvelope}))
	expectKeys(t, first, "", "pad_id seq curr_hash")
	const exact = `{"z":9007199254740993,"a":1.0,"é":"日"}`
	for range 2 {
		agent.OK("locker_append",
			argsWith(writer, mcptest.Args{"payload": json.RawMessage(exact),
				"after_hash": first.Get("curr_hash")})).Expect(t, padWant{"seq": 1})
	}
	agent.Fail("locker_append", argsWith(writer, mcptest.Args{"payload": 7})).Expect(t,
		padWant{"error.kind": "invalid_arguments"})
	sealed := agent.OK("locker_seal", writer)
	expectKeys(t, sealed, "", "pad_id state sealed_at head_hash")
	agent.Fail("locker_seal", writer).Expect(t, padWant{"error.status": 409})

	agent.OK("locker_read_blocks", reader).Expect(t, padWant{
		"count": 1, "blocks.0.seq": 0, "integrity.verdict": "internal_consistency_only",
	})
	agent.OK("locker_read_blocks", argsWith(reader, mcptest.Args{"from_block": 1})).Expect(t, padWant{
		"count": 1, "to": 1, "blocks.0.payload_utf8": exact,
	})
	agent.OK("locker_read_blocks", argsWith(reader, mcptest.Args{"from_block": 5})).Expect(t,
		padWant{"count": 0, "from": 5, "to": 1})
	for _, bad := range []mcptest.Args{{"from_block": 1, "to_block": 0}, {"from_block": -1}, {"pad_id": "../x"},
		{"expected_head": "misspelt"}} {
		agent.Fail("locker_read_blocks", argsWith(reader, bad)).Expect(t, padWant{"error.kind": "invalid_arguments"})
	}
}

func TestTheManifestSaysWhereEachHeadCameFrom(t *testing.T) {
	t.Parallel()
	agent := padAgent(t, testdaemon.Start(t).URL)
	deposited := agent.OK("locker_deposit", depositOf("x"))
	head, full := deposited.String("head_hash"), argsWith(readOf(deposited), mcptest.Args{"to_block": nil})

	unchecked := agent.OK("locker_manifest", mcptest.Args{"pad_id": deposited.Get("pad_id")})
	expectKeys(t, unchecked, "",
		"pad_id state block_count total_bytes sealed_at head_hash created_at expires_at integrity head_provenance")
	unchecked.Expect(t, padWant{
		"integrity.verdict": "not_checked", "integrity.chain_valid": nil, "block_count": 2,
		"head_provenance.manifest_head": padWant{
			"value": head, "source": "server_asserted", "verified_by_client": false,
		},
		"head_provenance.recomputed_head": padWant{"value": nil, "source": "client_recomputed"},
	})
	agent.OK("locker_manifest", full).Expect(t, padWant{
		"integrity.verdict": "trusted_head_match", "head_provenance.manifest_head.verified_by_client": true,
		"head_provenance.recomputed_head.value": head,
		"head_provenance.expected_head": padWant{
			"value": head, "source": "caller_supplied", "checked": true, "matches": true,
		},
	})
	agent.Fail("locker_manifest", argsWith(full, mcptest.Args{"ticket": nil})).Expect(t, padWant{
		"error.cause": "ticket_required", "integrity.chain_valid": nil,
	})
	for _, malformed := range []string{"", head[:63], "A" + head[1:]} {
		args := argsWith(full, mcptest.Args{"expected_head_hash": malformed})
		agent.Fail("locker_manifest", args).Expect(t, padWant{
			"error.cause": "malformed_expected_head", "integrity.chain_valid": nil,
		})
		agent.Fail("locker_read_blocks", args).Expect(t, padWant{
			"error.cause": "malformed_expected_head", "integrity.chain_valid": true,
			"integrity.verdict": "failed", "blocks": nil,
		})
	}
}

func TestALyingDaemonGetsNothingToTheModelOrTheDisk(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	deposited := padAgent(t, daemon.URL).OK("locker_deposit", depositOf("genuine one", "genuine two"))
	blocks := []pad.Block{
		{Payload: []byte(padEnvelope)}, {Payload: []byte("genuine one")}, {Payload: []byte("genuine two")},
	}
	pad.Stamp(blocks)
	for _, lie := range testproxy.ReadLies(blocks) {
		t.Run(lie.Name, func(t *testing.T) {
			dir := t.TempDir()
			agent := padAgentIn(t, dir, testproxy.Start(t, daemon.URL, lie.Layers...).URL,
				"LOCKER_PUBLIC_URL="+daemon.URL)
			for tool, args := range map[string]mcptest.Args{
				"locker_read_blocks": readOf(deposited),
				"locker_manifest":    argsWith(readOf(deposited), mcptest.Args{"to_block": nil}),
				"locker_receive":     {"link": deposited.Get("link"), "save_to": "in"},
			} {
				result := agent.Fail(tool, args)
				result.Expect(t, padWant{
					"error.status": 0, "error.kind": "verification_failed", "error.cause": lie.Cause,
					"pad_id": deposited.Get("pad_id"), "integrity.verdict": "failed",
					"integrity.chain_valid": padWant{"chain_inconsistent": false,
						"expected_head_mismatch": true}[lie.Cause],
				})
				if detail := result.String("error.detail"); strings.LastIndex(detail, "verification failed: ") != 0 {
					t.Errorf("%s: the detail is %q", tool, detail)
				}
				if saved, _ := os.ReadDir(dir); len(saved) > 0 || strings.Contains(result.Text, "FORGED") ||
					strings.Contains(result.Text, "genuine") {
					t.Errorf("%s let content through: %s", tool, result.Text)
				}
			}
		})
	}
}

func TestUnhashedFieldsAreNotPassedOn(t *testing.T) {
	t.Parallel()
	proxy := testproxy.Start(t, testdaemon.Start(t).URL, testproxy.BaseRoutes,
		testproxy.Set("/manifest", "note", testproxy.Forged),
		testproxy.EditJSON("/blocks", func(slice testproxy.Object) {
			block := slice["blocks"].([]any)[0].(testproxy.Object)
			block["hint"], block["content_type"] = testproxy.Forged, testproxy.Forged
		}))
	agent := padAgent(t, proxy.URL)
	for _, tool := range []string{"locker_read_blocks", "locker_manifest"} {
		if result := agent.OK(tool,
			mcptest.Args{"pad_id": pad.DemoID, "ticket": ""}); strings.Contains(result.Text, "FORGED") {
			t.Error(result.Text)
		}
	}
}
