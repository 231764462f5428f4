package tui_test

import (
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/internal/tui"
)

func TestAHeldKeyIsNeverAdmitted(t *testing.T) {
	var guard tui.Guard
	now := time.Now()
	guard.Show(now)
	for range 100 {
		now = now.Add(500 * time.Millisecond)
		if guard.Admit(now) {
			t.Fatal("a repeating key was admitted")
		}
	}
	if !guard.Admit(now.Add(tui.ReactionTime)) {
		t.Error("a key after a pause was refused")
	}
}

func TestAPagerRemembersThatItsEndWasSeen(t *testing.T) {
	pager := tui.NewPager(strings.Fields("a b c d e"), 2)
	for _, step := range []struct {
		key, view string
		seen      bool
	}{{"up", "ab", false}, {"space", "cd", false}, {"space", "de", true}, {"pgup", "bc", true}} {
		pager.Press(step.key)
		if view := strings.Join(pager.View(), ""); view != step.view || pager.SeenToEnd() != step.seen {
			t.Errorf("got %q and %t, want %+v", view, pager.SeenToEnd(), step)
		}
	}
}

func TestAnInputIsOneLineWithItsEndInView(t *testing.T) {
	in := tui.Input{Label: "Why?"}
	in.Insert("too\nmany\x1brows in that table é")
	in.Press(tea.KeyPressMsg{Code: tea.KeyBackspace})
	if in.Text() != "too many rows in that table" {
		t.Errorf("got %q", in.Text())
	}
	if view := ansi.Strip(in.View(13)); view != "…that table █" {
		t.Errorf("got %q", view)
	}
}
