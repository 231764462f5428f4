package crew

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/test/testtmux"
)

// startDeck runs the crew at a terminal of 80x24, until the test ends.
func (c *team) startDeck() testtmux.Terminal {
	c.t.Helper()
	deck := testtmux.Start(c.t, c.command("crew", "crew", "run"), 80, 24)
	c.t.Cleanup(func() {
		if !deck.HasEnded() {
			deck.Press("C-]", "C-c")
			c.until("the deck has closed", deck.HasEnded)
		}
	})
	deck.Shows("padlock send --to crew")
	return deck
}

func TestAPersonDrivesAgentsFromTheDeck(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp(obedient)
	deck := team.startDeck()
	deck.Tmux("set-option", "-g", "set-clipboard", "on")
	team.send("chat", `printf '\033]2;hijacked\007\033]52;c;aGk=\007\033]8;;http://link.invalid\007Name?\033]8;;\007 '
		read name < /dev/tty; echo "Hello, $name."
		padlock crew tool `+string(desk.Permission)+` '{"tool_name": "Bash", "input": {"command": "make"}}'
		read word < /dev/tty; echo "You said $word."`)
	deck.Shows("Name?")
	leaked := deck.Tmux("display-message", "-p", "#{pane_title}") + deck.Tmux("list-buffers") +
		deck.Tmux("capture-pane", "-p", "-e")
	for _, sign := range []string{"hijacked", "buffer0", "link.invalid"} {
		if strings.Contains(leaked, sign) {
			t.Errorf("%s reached the person's terminal", sign)
		}
	}
	deck.Press("Enter", "Quy", "Enter", "C-]")
	deck.Shows("Approve?")
	contains(t, deck.Shows("Hello, Quy."), `"command": "make"`)
	deck.Press("n")
	deck.Shows(`"behavior":"deny"`)

	// A shell reports the exit code, since tmux does not always report that of a pane's own program.
	attach := team.command("crew", "crew", "attach", "chat")
	attach.Args = append([]string{"sh", "-c", `"$@"; echo "attach exited with $?."; read _`, "sh"}, attach.Args...)
	attached := testtmux.Start(t, attach, 100, 30)
	attached.Shows("Hello, Quy.")
	attached.Press("goodbye", "Enter")
	attached.Shows("attach exited with 0.")
	contains(t, attached.Tmux("capture-pane", "-p", "-S", "-"), "You said goodbye.", "chat: done")

	team.send("flood", `while :; do ls -l /bin; done`)
	deck.Shows("1 at work")
	deck.Press("Up")
	deck.Tmux("resize-window", "-x", "120", "-y", "40")
	deck.Shows("rwxr-xr-x")
	deck.Press("x", "y")
	deck.Shows("failed: ")
	contains(t, team.next("flood"), "a person stopped the agent")

	team.send("slow", `echo half > half.md; echo begun; sleep 600`)
	deck.Shows("1 at work")
	deck.Press("Up")
	deck.Shows("begun")
	deck.Press("q", "y")
	team.until("the deck has closed", deck.HasEnded)
	contains(t, team.must("planner", "status", "slow"), "WAITING")

	again := testtmux.Start(t, team.command("crew", "crew", "run"), 80, 24)
	again.Shows("begun")
	again.Tmux("kill-server")
	team.until("a runner whose window was closed gives its task back", func() bool {
		return strings.Contains(team.must("planner", "status", "slow"), "WAITING")
	})
	if left := team.leftovers("container"); len(left) > 0 {
		t.Errorf("quitting left %v", left)
	}
}
