// Package file is the gate's source for the files or logs under one folder. It
// only reads, and no path or link leads out of the folder.
package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

// Kind returns the kind "file".
func Kind() source.Kind {
	return kind("file", "The files under one folder", "padlock gate add file exports --root /srv/exports")
}

// LogKind returns the kind "log", which works as "file" does.
func LogKind() source.Kind {
	return kind("log", "The logs under one folder", "padlock gate add log web --root /var/log/nginx")
}

func kind(name, summary, example string) source.Kind {
	return source.Kind{
		Name: name, Summary: summary, Example: example,
		Ops: []agent.Op{agent.FileList, agent.FileRead, agent.FileSearch, agent.FileTail},
		New: func() source.Source { return &settings{} },
	}
}

type settings struct {
	Root string `toml:"root" comment:"The folder. Nothing outside it is read, even through a link."`
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Root, "root", "", "the folder that agents may read")
}

func (s *settings) Probe(context.Context) (findings source.Findings, err error) {
	if s.Root == "" {
		return findings, errors.New("give the folder with --root")
	}
	if s.Root, err = filepath.Abs(s.Root); err != nil {
		return findings, err
	}
	root, err := os.OpenRoot(s.Root)
	if err != nil {
		return findings, fmt.Errorf("--root must be a folder that you can read: %w", err)
	}
	return findings, root.Close()
}

func (s *settings) Check(string) (source.Target, error) {
	if !filepath.IsAbs(s.Root) {
		return source.Target{}, errors.New("root must be the absolute path of a folder")
	}
	return source.Target{Label: s.Root}, nil
}

const (
	defaultTail = 50
	maxPattern  = 1 << 10
)

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	name := path.Clean(request.Path)
	if !filepath.IsLocal(name) {
		return source.Plan{},
			fmt.Errorf("the path %q is outside the root; give one relative to it, as file_list shows", request.Path)
	}
	j := &job{mask: env.Mask, name: name, limit: env.Limits.Rows, room: env.Limits.Bytes}
	if request.Limit > 0 {
		j.limit = min(j.limit, request.Limit)
	} else if request.Op == agent.FileTail {
		j.limit = min(j.limit, defaultTail)
	}
	action := fmt.Sprintf("%s %q", strings.TrimPrefix(string(request.Op), "file_"), name)
	work := j.list
	switch request.Op {
	case agent.FileRead:
		j.firstLine = max(request.Line, 1)
		work, action = j.read, fmt.Sprintf("%s, %d lines from line %d", action, j.limit, j.firstLine)
	case agent.FileTail:
		work, action = j.tail, fmt.Sprintf("%s, %d lines", action, j.limit)
	case agent.FileSearch:
		if request.Pattern == "" || len(request.Pattern) > maxPattern {
			return source.Plan{}, fmt.Errorf("pattern must be a regular expression of 1 to %d bytes", maxPattern)
		}
		var err error
		if j.pattern, err = regexp.Compile(request.Pattern); err != nil {
			return source.Plan{}, fmt.Errorf("pattern is not valid RE2: %w", err)
		}
		work, action = j.search, action+" for "+request.Pattern
	}
	return source.Plan{Risk: source.Read, Action: action,
		Run: func(ctx context.Context, out *source.Output) (err error) {
			if j.root, err = os.OpenRoot(s.Root); err != nil {
				return err
			}
			defer j.root.Close()
			return work(ctx, out)
		}}, nil
}
