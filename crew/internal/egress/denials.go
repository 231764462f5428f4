package egress

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/internal/durable"
)

const (
	maxDenials = 500
	// maxTaskDenials keeps one agent from pushing the other agents' denials off the record.
	maxTaskDenials = 50
	// repeatAfter is how long a task's further tries at one host go unreported.
	repeatAfter = time.Minute
)

// Denial is a task's latest refused try at one host. Its Entry and Reason are plain ASCII, fit to show.
type Denial struct {
	Time   time.Time `json:"time"`
	Task   string    `json:"task"`
	Entry  string    `json:"entry"` // what to allow, so that the try would pass
	Reason string    `json:"reason"`
}

func (l *List) denialsPath() string { return filepath.Join(l.dir, "egress-denied.json") }

// Denials returns the latest 500 denials, oldest first.
func (l *List) Denials() ([]Denial, error) {
	denials := []Denial{}
	content, err := os.ReadFile(l.denialsPath())
	if errors.Is(err, fs.ErrNotExist) {
		return denials, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &denials); err != nil {
		return nil, fmt.Errorf("%s is damaged, and can be deleted: %w", l.denialsPath(), err)
	}
	return denials, nil
}

func (l *List) record(denial Denial) error {
	return l.locked(func() error {
		// A damaged record starts again, so that it cannot hide new denials.
		denials, _ := l.Denials()
		denials = slices.DeleteFunc(denials, func(old Denial) bool {
			return old.Task == denial.Task && old.Entry == denial.Entry
		})
		denials = append(denials, denial)
		content, err := json.Marshal(denials[max(0, len(denials)-maxDenials):])
		if err != nil {
			return err
		}
		return durable.WriteFile(l.denialsPath(), content)
	})
}

// isNews reports whether a denial should be recorded and shown, and notes that it has been.
func (p *proxy) isNews(missing Entry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	last, known := p.reported[missing]
	if time.Since(last) < repeatAfter || !known && len(p.reported) == maxTaskDenials {
		return false
	}
	p.reported[missing] = time.Now()
	return true
}
