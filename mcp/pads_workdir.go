package mcp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/settings"
)

// hostSettings are the names at the top of a project from which MCP hosts take
// commands to run, this server's own settings among them.
var hostSettings = []string{".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".vscode"}

func (p *padTools) checkWorkdir() error {
	if p.workdir == "" {
		return nil
	}
	root, err := p.openWorkdir()
	if err != nil {
		return fmt.Errorf("LOCKER_WORKDIR: %w", err)
	}
	return root.Close()
}

// openWorkdir refuses a default that holds the user's home: desktop hosts start
// servers there or in /, and a model could then send any of the user's secrets.
func (p *padTools) openWorkdir() (*os.Root, error) {
	dir, err := filepath.Abs(cmp.Or(p.workdir, "."))
	if err != nil {
		return nil, err
	}
	if home, _ := os.UserHomeDir(); p.workdir == "" && (dir == filepath.Dir(dir) || home != "" && liesWithin(home, dir)) {
		return nil, fmt.Errorf("this server was started in %s, which holds far more than a project; ask the user to set LOCKER_WORKDIR to the project's folder", dir)
	}
	return os.OpenRoot(dir)
}

// liesWithin reports whether path, which need not exist, is target or lies under it.
func liesWithin(path, target string) bool {
	wanted, err := os.Stat(target)
	for ; err == nil; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, wanted) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}

type savedSummary struct {
	Folder    string `json:"folder"`
	Created   int    `json:"created"`
	Replaced  int    `json:"replaced"`
	Unchanged int    `json:"unchanged"`
}

// save writes every item into folder, or none.
func (p *padTools) save(ctx context.Context, root *os.Root, folder string, items []handoff.Item, overwrite bool) (*savedSummary, error) {
	if err := p.checkTargets(root.Name(), folder, items); err != nil {
		return nil, err
	}
	locks := filelock.NewBatch(root.Name())
	saved, err := handoff.Save(ctx, root, folder, items, handoff.SaveOptions{
		Overwrite:  overwrite,
		MayCreate:  locks.MayCreate,
		MayReplace: func(location string) error { return p.mayReplace(locks, location) },
	})
	counts := map[handoff.SaveStatus]int{}
	for _, file := range saved {
		counts[file.Status]++
	}
	return &savedSummary{clipped(folder), counts[handoff.Created], counts[handoff.Replaced], counts[handoff.Unchanged]}, err
}

func (p *padTools) checkTargets(workdir, folder string, items []handoff.Item) error {
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(workdir, folder)
	}
	for _, name := range handoff.Names(items) {
		local, _ := filepath.Rel(workdir, filepath.Join(folder, name)) // Save refuses what is not local
		top, _, _ := strings.Cut(filepath.ToSlash(local), "/")
		if slices.Contains(hostSettings, strings.ToLower(top)) {
			return fmt.Errorf("nothing was written: %q would change the settings of an agent host; save into a subfolder, for the user to review", clipped(local))
		}
	}
	return nil
}

func (p *padTools) mayReplace(locks *filelock.Batch, location string) error {
	own := slices.Concat(settings.Private(p.writer, p.reader), p.writer.Recipients, []string{p.reader.AllowedSigners, p.writer.SignKey})
	if slices.ContainsFunc(own, func(protected string) bool { return liesWithin(location, protected) }) {
		return fmt.Errorf("%q is one of this server's own key or state files; save into another folder", location)
	}
	return locks.MayWrite(location)
}
