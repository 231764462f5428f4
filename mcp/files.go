package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/server"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/cli"
)

// fileTools never confirms its actor, so no tool can lift a final lock.
type fileTools struct {
	dir     string
	name    string
	project *filelock.Project
}

func (f *fileTools) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&f.dir, "project", ".", "files: a folder in the project")
	flags.StringVar(&f.name, "actor", "", "files: the agent's name in the history (default: the host's name and this process's id)")
	cli.BindEnv(flags, "project", "PADLOCK_PROJECT")
	cli.BindEnv(flags, "actor", "PADLOCK_ACTOR")
}

func (f *fileTools) Open(context.Context) (err error) {
	if f.project, err = filelock.Open(f.dir); err != nil {
		return fmt.Errorf("--project: %w", err)
	}
	// Some hosts start their servers at the top of the disk.
	if dir := f.project.Dir(); f.dir == "." && filepath.Dir(dir) == dir {
		return errors.Join(fmt.Errorf("the files toolset was started in %s; name the project with --project or PADLOCK_PROJECT", dir), f.Close())
	}
	return nil
}

func (f *fileTools) Close() error { return f.project.Close() }

// actor uses the process id to tell apart agents that run in the same kind of host.
func (f *fileTools) actor(ctx context.Context) filelock.Actor {
	host := ""
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		host = session.GetClientInfo().Name
	}
	return filelock.Actor{Name: cmp.Or(f.name, fmt.Sprintf("%.100s (pid %d)", cmp.Or(host, "lockermcp"), os.Getpid()))}
}

type fileArguments struct {
	FilePath string         `json:"filePath"`
	Context  string         `json:"context"`
	State    filelock.State `json:"state"`
	Reason   string         `json:"reason"`
}

func (a fileArguments) change(state filelock.State) filelock.Change {
	return filelock.Change{State: cmp.Or(state, a.State), Context: a.Context, Reason: a.Reason}
}

func (f *fileTools) get(_ context.Context, a fileArguments) (filelock.Record, error) {
	return onlyFileRecord(f.project.Get(a.FilePath))
}

func (f *fileTools) lock(ctx context.Context, a fileArguments) (filelock.Record, error) {
	return onlyFileRecord(f.project.Lock(ctx, f.actor(ctx), a.change(filelock.LockedContext), a.FilePath))
}

// updateTo handles a tool that moves a file to state or, given none, to the state asked for.
func (f *fileTools) updateTo(state filelock.State) Handler {
	return Handle(func(ctx context.Context, a fileArguments) (filelock.Record, error) {
		return onlyFileRecord(f.project.Update(ctx, f.actor(ctx), a.change(state), a.FilePath))
	})
}

type fileEditArguments struct {
	FilePath   string  `json:"filePath"`
	Intent     string  `json:"intent"`
	Confidence float64 `json:"confidence"`
}

func (f *fileTools) requestEdit(ctx context.Context, a fileEditArguments) (filelock.Decision, error) {
	decision, err := f.project.RequestEdit(ctx, f.actor(ctx), a.FilePath, a.Intent, a.Confidence)
	return decision, fileProblem(err)
}

type fileListArguments struct {
	Prefix string `json:"prefix"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

type fileList struct {
	Total      int               `json:"total"`
	NextOffset int               `json:"nextOffset,omitempty"`
	Scope      []string          `json:"allowedPaths,omitzero"`
	Entries    []filelock.Record `json:"entries"`
}

func (f *fileTools) list(_ context.Context, a fileListArguments) (fileList, error) {
	records, scope, err := f.project.Overview()
	records = slices.DeleteFunc(records, func(r filelock.Record) bool {
		return !strings.HasPrefix(r.FilePath, strings.TrimPrefix(a.Prefix, "./"))
	})
	start, end := min(a.Offset, len(records)), min(a.Offset+cmp.Or(a.Limit, len(records)), len(records))
	page := fileList{Total: len(records), Scope: scope.AllowedPaths, Entries: records[start:end]}
	if end < len(records) {
		page.NextOffset = end
	}
	return page, fileProblem(err)
}

func onlyFileRecord(records []filelock.Record, err error) (filelock.Record, error) {
	if err != nil {
		return filelock.Record{}, fileProblem(err)
	}
	return records[0], nil
}

func fileProblem(err error) error {
	switch {
	case errors.Is(err, filelock.ErrRefused):
		return Problem{Kind: "refused", Detail: err.Error()}.Err()
	case errors.Is(err, filelock.ErrDamaged):
		return Problem{Kind: "damaged", Detail: err.Error()}.Err()
	}
	return err
}
