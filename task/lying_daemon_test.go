package task_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testmember"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

// secretWord is in every text that a lie must keep from being shown.
const secretWord = "xyzzy"

// liar is a real daemon behind a proxy whose lies the test can change, with two members who know only the proxy.
type liar struct {
	t               *testing.T
	daemon          *testdaemon.Daemon
	url             string
	layers          atomic.Pointer[[]testproxy.Layer]
	planner, worker testmember.Member
}

func newLiar(t *testing.T) *liar {
	t.Parallel()
	l := &liar{t: t, daemon: testdaemon.Start(t)}
	l.lie()
	l.url = testproxy.Start(t, l.daemon.URL, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler := next
			for _, layer := range slices.Backward(*l.layers.Load()) {
				handler = layer(handler)
			}
			handler.ServeHTTP(w, r)
		})
	}).URL
	l.planner, l.worker = l.join("planner"), l.join("worker")
	return l
}

// lie replaces the lies in force. With none, the daemon is honest.
func (l *liar) lie(layers ...testproxy.Layer) { l.layers.Store(&layers) }

func (l *liar) join(name string) testmember.Member { return testmember.Join(l.t, l.url, name) }

// usurp is the operator's own lie: it gives a member's name to someone with other keys.
func (l *liar) usurp(name string) testmember.Member {
	if out, err := l.daemon.Command("members", "remove", name).CombinedOutput(); err != nil {
		l.t.Fatalf("%v: %s", err, out)
	}
	return l.join(name)
}

func (l *liar) send(from testmember.Member, to, id, text string) pad.Link {
	l.t.Helper()
	out, _ := from.Padlock(0, "send", "--to", to, "--task", id, "-m", text)
	link, err := pad.ParseLink(out)
	if err != nil {
		l.t.Fatal(err)
	}
	return link
}

// refuses wants a command to end with this cause, and to show nothing of the task.
func (l *liar) refuses(m testmember.Member, cause string, args ...string) {
	l.t.Helper()
	out, notes := m.Padlock(1, append(args, "--json")...)
	if !strings.Contains(out, `"`+cause+`"`) || strings.Contains(out+notes, secretWord) {
		l.t.Errorf("padlock %q should refuse with %s:\n%s\n%s", args, cause, out, notes)
	}
}

// takes wants the member's next task to have this text.
func (l *liar) takes(m testmember.Member, text string) {
	l.t.Helper()
	out, _ := m.Padlock(0, "take")
	expectText(l.t, out, text)
}

// editing changes each reply of one type.
func editing[Reply any](suffix string, edit func(*Reply)) testproxy.Layer {
	return testproxy.Edit(suffix, func(body []byte) []byte {
		var reply Reply
		if err := json.Unmarshal(body, &reply); err != nil {
			panic(err)
		}
		edit(&reply)
		edited, _ := json.Marshal(reply)
		return edited
	})
}

func onTake(edit func(*pad.Task)) testproxy.Layer {
	return editing("/take", func(taken *pad.Taken) { edit(taken.Task) })
}

// fetch reads a pad as the daemon's operator can.
func (l *liar) fetch(link pad.Link) (pad.Manifest, []pad.Block) {
	l.t.Helper()
	l.planner.Padlock(0, "export", link.String(), "--out", link.PadID)
	manifest, blocks, err := pad.ParseArchive[pad.Manifest]([]byte(read(l.t, filepath.Join(l.planner.Dir, link.PadID))))
	if err != nil {
		l.t.Fatal(err)
	}
	return manifest, blocks
}

// serving lies that a task's pad holds a sound chain of these blocks, and that this chain was the one delivered.
func serving(padID string, manifest pad.Manifest, blocks []pad.Block) []testproxy.Layer {
	pad.Stamp(blocks)
	manifest.PadID, manifest.HeadHash, manifest.BlockCount = padID, blocks[len(blocks)-1].Hash, len(blocks)
	manifest.TotalBytes = 0
	for _, block := range blocks {
		manifest.TotalBytes += int64(len(block.Payload))
	}
	rehead := func(task *pad.Task) {
		if task.PadID == padID {
			task.Messages[0].Head = manifest.HeadHash
		}
	}
	return []testproxy.Layer{
		testproxy.Answer(padID+"/export", http.StatusOK, string(pad.EncodeArchive(manifest, blocks))),
		onTake(rehead), editing("/tasks/"+padID, rehead),
		editing("/tasks", func(list *pad.TaskList) {
			for i := range list.Tasks {
				rehead(&list.Tasks[i])
			}
		}),
	}
}

func TestASwappedTaskIsRefusedAndBlocksNothing(t *testing.T) {
	l := newLiar(t)
	forge := func(link pad.Link) (pad.Manifest, []pad.Block) {
		manifest, blocks := l.fetch(link)
		blocks[1].Payload = bytes.Replace(blocks[1].Payload, []byte("plain"), []byte(secretWord), 1)
		return manifest, blocks
	}
	rewritten, unsigned := l.send(l.planner, "worker", "a", "plain"), l.send(l.planner, "worker", "b", "plain")
	otherHead := l.send(l.planner, "worker", "c", "plain")
	l.send(l.join("mallory"), "worker", "d", secretWord)
	l.send(l.planner, "worker", "e", "the one behind")

	manifest, blocks := forge(rewritten)
	l.lie(serving(rewritten.PadID, manifest, blocks)...)
	l.refuses(l.worker, "bad_signature", "take")
	manifest, blocks = forge(unsigned)
	l.lie(serving(unsigned.PadID, manifest, blocks[:len(blocks)-1])...)
	l.refuses(l.worker, "bad_signature", "take")
	manifest, blocks = forge(otherHead)
	l.lie(serving(otherHead.PadID, manifest, blocks)[0])
	l.worker.Serve().Fail("task_take", nil).Expect(t, map[string]any{"error.cause": "expected_head_mismatch"})
	l.lie(onTake(func(task *pad.Task) { task.From = "planner" }))
	l.refuses(l.worker, "broken_thread", "take", "--from", "planner,mallory")

	l.lie()
	l.takes(l.worker, "the one behind")
	l.worker.Padlock(3, "take")
	out, _ := l.planner.Padlock(0, "status", "a")
	expectText(t, out, "FAILED", "refused it")
}

func TestATaskCannotBeSwappedForAnotherThatItsSenderSigned(t *testing.T) {
	l := newLiar(t)
	older := l.send(l.planner, "worker", "fix", secretWord)
	l.planner.Padlock(0, "cancel", "fix")
	newer := l.send(l.planner, "worker", "fix", "the new plan")
	l.takes(l.worker, "the new plan")
	manifest, blocks := l.fetch(older)
	l.lie(serving(newer.PadID, manifest, blocks)...)
	l.refuses(l.worker, "broken_thread", "reply", newer.PadID, "--done", "-m", "Done.")
	l.refuses(l.planner, "broken_thread", "status", newer.PadID)
}

func TestAFinishedTaskIsNotTakenAgain(t *testing.T) {
	l := newLiar(t)
	link := l.send(l.planner, "worker", "pay", secretWord)
	var seen atomic.Pointer[pad.Task]
	record := func(task *pad.Task) { seen.Store(task) }
	l.lie(onTake(record), editing("/tasks/"+link.PadID, record))
	l.takes(l.worker, secretWord)
	fresh := seen.Load()
	l.worker.Padlock(0, "reply", "pay", "--done")
	l.worker.Padlock(0, "status", "pay")
	answered := *seen.Load()
	answered.State = pad.TaskTaken
	again := func(task *pad.Task) testproxy.Layer {
		return editing("/take", func(taken *pad.Taken) { taken.Task = task })
	}

	l.lie(again(fresh))
	l.refuses(l.worker, "already_finished", "take")
	renamed := *fresh
	renamed.PadID, renamed.Messages = "another", []pad.Message{fresh.Messages[0]}
	renamed.Messages[0].PadID = renamed.PadID
	manifest, blocks := l.fetch(link)
	l.lie(again(&renamed), serving(renamed.PadID, manifest, blocks)[0])
	l.refuses(l.worker, "already_finished", "take")
	secret, _ := l.worker.Padlock(0, "members", "export")
	l.lie(again(&answered))
	l.refuses(testmember.New(t, l.url, "PADLOCK_MEMBER="+secret), "already_finished", "take")
}

func TestAnothersTaskIsRefused(t *testing.T) {
	l := newLiar(t)
	other := l.join("other")
	var token atomic.Value
	l.lie(testproxy.On("", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		token.CompareAndSwap(nil, r.Header.Get("Authorization"))
		r.Header.Set("Authorization", token.Load().(string))
		next.ServeHTTP(w, r)
	}))
	other.Padlock(3, "take")
	asOther := *l.layers.Load()
	l.lie()
	l.send(l.planner, "other", "a", secretWord)
	l.send(l.planner, "other", "b", secretWord)
	l.lie(asOther...)
	l.refuses(l.worker, "wrong_recipient", "take")
	l.lie(append(asOther, onTake(func(task *pad.Task) { task.To = "worker" }))...)
	l.refuses(l.worker, "wrong_recipient", "take")

	l.lie()
	l.send(other, "worker", "c", secretWord)
	l.lie(testproxy.On("/take", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		unfiltered, _ := http.NewRequest(r.Method, r.URL.String(), strings.NewReader("{}"))
		unfiltered.Header = r.Header
		next.ServeHTTP(w, unfiltered)
	}))
	l.refuses(l.worker, "signer_not_allowed", "take", "--from", "planner")
}

func TestAThreadIsWholeOrRefused(t *testing.T) {
	l := newLiar(t)
	link := l.send(l.planner, "worker", "fix", secretWord)
	l.takes(l.worker, secretWord)
	l.worker.Padlock(0, "reply", "fix", "-m", "May I drop the table?")
	l.planner.Padlock(0, "reply", "fix", "-m", "No.")
	l.planner.Padlock(0, "reply", "fix", "-m", "Go on.")
	for _, edit := range []func(*pad.Task){
		func(task *pad.Task) { task.Messages = slices.Delete(task.Messages, 2, 3) },
		func(task *pad.Task) { task.Messages = slices.Delete(task.Messages, 1, 2) },
		func(task *pad.Task) { slices.Reverse(task.Messages[2:]) },
		func(task *pad.Task) { task.Messages = append(task.Messages, task.Messages[2]) },
		func(task *pad.Task) { task.State = pad.TaskDone },
		func(task *pad.Task) { task.State, task.Messages[1].Kind = pad.TaskDone, pad.KindDone },
	} {
		l.lie(editing("/tasks/"+link.PadID, edit))
		l.refuses(l.planner, "broken_thread", "status", "fix")
		l.refuses(l.worker, "broken_thread", "reply", "fix", "--done", "-m", "Dropped.")
	}
	l.lie()
	l.worker.Padlock(0, "reply", "fix", "--done")
}

func TestAChangedKeyIsRefusedUntilItIsTrusted(t *testing.T) {
	l := newLiar(t)
	l.send(l.planner, "worker", "first", "first contact")
	l.takes(l.worker, "first contact")
	secret, _ := l.worker.Padlock(0, "members", "export")
	impostor := l.usurp("planner")
	l.send(impostor, "worker", "second", secretWord)
	l.send(l.join("other"), "worker", "third", "the one behind")

	l.refuses(l.worker, "key_changed", "take")
	l.takes(l.worker, "the one behind")
	l.refuses(testmember.New(t, l.url, "PADLOCK_MEMBER="+secret), "key_changed", "take")
	l.refuses(l.worker, "key_changed", "send", "--to", "planner", "--encrypt", "-m", "private")
	listed, _ := l.worker.Command("members").CombinedOutput()
	expectText(t, strings.ToLower(string(listed)), "key changed")
	l.refuses(l.worker, "key_changed", "members", "trust", "planner", "SHA256:another")
	l.worker.Padlock(0, "members", "trust", "planner")
	l.takes(l.worker, secretWord)
}

func TestAReplacedKeyIsNeverOfferedForTrust(t *testing.T) {
	l := newLiar(t)
	l.send(l.planner, "worker", "first", "Do this.")
	l.worker.Padlock(0, "take")
	l.worker.Padlock(0, "reply", "first", "--done", "-m", secretWord)
	l.usurp("worker")
	l.planner.Padlock(0, "members", "trust", "worker")
	l.refuses(l.planner, "key_changed", "status", "first")
	if _, refusal := l.planner.Padlock(1, "status", "first"); !strings.Contains(refusal, "an earlier key of worker") ||
		strings.Contains(refusal, "members trust") {
		t.Errorf("got %s", refusal)
	}
}

func TestForgedKeysAreRefusedAtFirstContact(t *testing.T) {
	l := newLiar(t)
	var card atomic.Pointer[pad.Card]
	l.lie(editing("/members/planner", func(m *pad.Member) { card.Store(&m.Card) }))
	l.send(l.worker, "planner", "hello", "x")
	genuine := card.Load()
	for _, forge := range []func(*pad.Member){
		func(m *pad.Member) { m.AgeKey = genuine.AgeKey },
		func(m *pad.Member) { m.SignKey = genuine.SignKey },
		func(m *pad.Member) { m.Card, m.Name = *genuine, "worker" },
	} {
		l.lie(editing("/members/worker", forge))
		l.refuses(l.planner, "bad_member_keys", "send", "--to", "worker", "--encrypt", "-m", secretWord)
	}
	l.lie()
	l.worker.Padlock(3, "take")

	// A pin cannot catch a whole false identity at first contact, and allowed signers can.
	signers := filepath.Join(t.TempDir(), "signers")
	if err := os.WriteFile(signers, []byte("planner "+genuine.SignKey+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	newcomer := l.join("newcomer").With("PADLOCK_ALLOWED_SIGNERS=" + signers)
	impostor := l.usurp("planner")
	l.send(impostor, "newcomer", "a", secretWord)
	l.refuses(newcomer, "signer_not_allowed", "take")

	// They also win over a pin of the earlier key.
	l.lie(editing("/members/planner", func(m *pad.Member) { card.Store(&m.Card) }))
	l.refuses(l.worker, "key_changed", "send", "--to", "planner", "-m", "x")
	if err := os.WriteFile(signers, []byte("planner "+card.Load().SignKey+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	l.send(impostor, "worker", "b", "vouched for")
	l.takes(l.worker.With("PADLOCK_ALLOWED_SIGNERS="+signers), "vouched for")
}
