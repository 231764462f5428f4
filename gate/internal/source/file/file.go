// Package file is the gate's source for the files or logs under one folder. It
// only reads, and no path or link leads out of the folder.
package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/tree"
	"github.com/padlock-kit/padlock/internal/setting"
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
		Ops: tree.Ops(),
		New: func() source.Source { return &settings{} },
	}
}

type settings struct {
	Root string `toml:"root" comment:"The folder. Nothing outside it is read, even through a link."`
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.Var(setting.Path(&s.Root), "root", "the folder that agents may read")
}

func (s *settings) Probe(context.Context) (findings source.Findings, err error) {
	if s.Root == "" {
		return findings, errors.New("give the folder with --root")
	}
	if strings.HasPrefix(s.Root, "s3:") {
		return findings, errors.New("a bucket is a kind of its own: use padlock gate add bucket")
	}
	s.Root, err = filepath.Abs(s.Root)
	if err != nil {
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

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	return tree.Plan(env, request, func() (tree.Tree, error) {
		root, err := os.OpenRoot(s.Root)
		return localTree{root}, err
	})
}
