package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
)

// A reader follows the manual at a terminal, with an empty home folder.
type reader struct {
	t   *testing.T
	dir string
	env []string
	// adapt turns a block of a page into the script that is run.
	adapt func(block string) string
}

func newReader(t *testing.T, daemon *testdaemon.Daemon, env ...string) *reader {
	t.Helper()
	testbin.Path(t, "lockermcp")
	home, programs := t.TempDir(), filepath.Dir(testbin.Path(t, "padlock"))
	return &reader{t: t, dir: home, adapt: skipSetUp, env: append(env,
		"HOME="+home, "PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"),
		"GIT_CONFIG_NOSYSTEM=1", "LOCKER_URL="+daemon.URL)}
}

// run types a script, each command of which must succeed, and returns what it
// printed. The next script starts in the folder where this one ended.
func (r *reader) run(script string) string {
	r.t.Helper()
	lastDir := filepath.Join(r.t.TempDir(), "dir")
	cmd := exec.CommandContext(r.t.Context(), "sh", "-ec", script+"\npwd > \"$0\"", lastDir)
	cmd.Dir, cmd.Env = r.dir, r.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s\n%v:\n%s", script, err, output)
	}
	dir, err := os.ReadFile(lastDir)
	if err != nil {
		r.t.Fatal(err)
	}
	r.dir = strings.TrimSpace(string(dir))
	return string(output)
}

// The test has already built the programs and started a daemon, on a free port.
var setUpLines = regexp.MustCompile(`(?m)^(go install .*|sudo apt install .*|lockerd *(#.*)?)$`)

func skipSetUp(block string) string { return setUpLines.ReplaceAllString(block, "") }

// follow runs a page's sh blocks in order. A text block is the output of the
// sh block before it.
func (r *reader) follow(p page) {
	r.t.Helper()
	var output string
	for _, b := range p.blocks {
		switch b.language {
		case "sh":
			output = r.run(r.adapt(b.text))
		case "text":
			r.expect(output, b.text)
		}
	}
}

// expect checks that the output has the lines shown, in order. "…" stands for
// any part of a line.
func (r *reader) expect(output, shown string) {
	r.t.Helper()
	rest := output
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
		found := regexp.MustCompile("(?m)^" + pattern + "$").FindStringIndex(rest)
		if found == nil {
			r.t.Fatalf("the line %q is missing or out of order in:\n%s", line, output)
		}
		rest = rest[found[1]:]
	}
}

// The README and the how-tos assume a git user who has a project.
const makeProject = `
git config --global user.name Reader
git config --global user.email reader@example.com
git init -q project
cd project
echo 'A project.' > README.md
git add .
git commit -qm Start
`

func TestTheReadmeEndsInAMergedChange(t *testing.T) {
	t.Parallel()
	r := newReader(t, testdaemon.Start(t))
	r.run(makeProject)
	r.follow(readPage(t, "README.md"))
	r.expect(r.run("basename $PWD; git log --format=%s; cat NOTES.md"), "project\nAdd notes\nStart\nHello")
}

func TestTheTutorialEndsInAMergedChange(t *testing.T) {
	t.Parallel()
	r := newReader(t, testdaemon.Start(t))
	r.follow(readPage(t, "docs/tutorial.md"))
	r.expect(r.run("basename $PWD; git branch --show-current; sh greet.sh you"), "greeter\nmain\nHello, you")
}

func TestTheWorkflowStepsAttestAndReview(t *testing.T) {
	t.Parallel()
	daemon, howTo := testdaemon.Start(t), readPage(t, "docs/how-to.md")
	team := newReader(t, daemon)
	team.run(makeProject + "padlock join planner; padlock join worker\n" +
		"padlock send --as planner --to worker --task fix --code --check 'test -s done' -m Finish.")

	// Each job is a new machine, which has only the secret.
	runJob := func(name, setUp, words string) string {
		secret := team.run("padlock members export --as " + name + " 2>/dev/null")
		_, script, _ := strings.Cut(howTo.block(t, "yaml", words), "run: ")
		script = strings.NewReplacer("|\n", "", "go test ./...", "test -s done", "my-agent",
			"echo yes > done; git add done; git -c user.name=A -c user.email=a@example.com commit -qm Finish",
		).Replace(script)
		return newReader(t, daemon, "PADLOCK_MEMBER="+strings.TrimSpace(secret), "TASK=fix", "ORIGIN="+team.dir).
			run(setUp + script)
	}
	team.expect(runJob("worker", "", "padlock attest"), "attested completed …")
	team.expect(runJob("planner", `git clone -q "$ORIGIN" clone; cd clone;`, "padlock review"), "passed  rerun …")
}

func TestThePythonWorkerAnswersTheTypeScriptPlanner(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"python3", "node"} {
		if _, err := exec.LookPath(tool); err != nil {
			testbin.Missing(t, tool)
		}
	}
	howTo := readPage(t, "docs/how-to.md")
	// Debian's node runs no TypeScript, so the example's one type is dropped.
	planner := strings.Replace(howTo.block(t, "ts", "padlock"), ": string[]", "", 1)
	r := newReader(t, testdaemon.Start(t), "WORKER="+howTo.block(t, "python", "padlock"), "PLANNER="+planner)
	r.expect(r.run(`padlock join planner; padlock join worker
		node --input-type=module -e "$PLANNER" &
		python3 -c "$WORKER"
		wait $!`), "done HELLO")
}

func TestALeakedLinkStopsWorking(t *testing.T) {
	t.Parallel()
	r := newReader(t, testdaemon.Start(t))
	r.env = append(r.env, "LINK="+strings.TrimSpace(r.run("padlock send --task t --to you -m secret 2>/dev/null")))
	minted := r.run("{\n" + readPage(t, "docs/how-to.md").block(t, "sh", "tickets revoke") + "\n} 2>/dev/null")
	link, _, _ := strings.Cut(minted, "\n")
	r.expect(r.run("padlock receive '"+link+"'"), "…secret")
	r.expect(r.run(`! padlock receive "$LINK"`), "…the writer revoked it…")
}
