package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/settings"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/pad"
)

const maxOmissionsShown = 20

type sendRun struct {
	sendFlags
	envelope  envelopeFlags
	collector handoff.Collector
	stdinName string
	asJSON    bool
}

type sendResult struct {
	Link      string             `json:"link"`
	PadID     string             `json:"pad_id"`
	Head      pad.Hash           `json:"head_hash"`
	Items     int                `json:"items"`
	Omitted   []handoff.Omission `json:"omitted"`
	Recovered bool               `json:"recovered"`
}

func sendCommand() *cobra.Command {
	var s sendRun
	cmd := &cobra.Command{
		Use:   "send --task ID --to AGENT [flags] PATH...",
		Short: "Deposit files, folders or standard input, and print the link",
		Long: `Deposit files, folders or standard input ("-") as one sealed pad, and print its link.

Paths inside the working directory keep their relative path; others arrive under their last name.
Inside a folder, links, special files, .git and whatever git ignores are left out and listed.`,
		Example: `  padlock send --task fix-login --to worker --allow-path 'auth/**' plan.md auth/
  git diff | padlock send --task fix-login --to reviewer --name fix.diff --sign ~/.ssh/id_ed25519 --encrypt`,
		RunE: s.run,
	}
	s.envelope.bind(cmd)
	s.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&s.stdinName, "name", "", "send standard input as a file with this `path`, not as a text")
	flags.StringArrayVar(&s.collector.Exclude, "exclude", nil, "leave out of folders whatever matches this `glob` (repeatable)")
	flags.BoolVar(&s.collector.Ignored, "ignored", false, "also send what git ignores")
	flags.BoolVar(&s.asJSON, "json", false, "print the result as JSON")
	return cmd
}

func (s *sendRun) run(cmd *cobra.Command, paths []string) error {
	encode, err := s.envelope.load(cmd)
	if err != nil {
		return err
	}
	if err := s.prepare(cmd); err != nil {
		return err
	}
	if err := s.collect(cmd, paths); err != nil {
		return err
	}
	envelope, err := encode(s.collector.Items)
	if err != nil {
		return err
	}
	sent, err := s.send(cmd, handoff.Draft{Envelope: envelope, Items: s.collector.Items})
	if err != nil {
		return err
	}
	if s.asJSON {
		return cli.PrintJSON(cmd, sendResult{
			Link: sent.Link.String(), PadID: sent.Link.PadID, Head: sent.Link.Head, Items: len(s.collector.Items),
			Omitted: append([]handoff.Omission{}, s.collector.Omitted...), Recovered: sent.Recovered,
		})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), sent.Link)
	return err
}

func (s *sendRun) collect(cmd *cobra.Command, paths []string) error {
	s.collector.Private = settings.Private(s.Writer, settings.Reader{Identities: []string{os.Getenv(settings.IdentityVariable)}})
	if len(paths) == 0 && !streamIsTerminal(cmd.InOrStdin()) && s.envelope.file != "-" {
		if err := s.add(cmd, "-"); err != nil {
			return err
		}
		if len(s.collector.Items[0].Data) == 0 {
			s.collector.Items = nil
		}
	}
	for _, path := range paths {
		if err := s.add(cmd, path); err != nil {
			return err
		}
	}
	s.noteOmissions(cmd)
	switch {
	case s.stdinName != "":
		return errors.New(`--name names standard input, which is not being sent; add "-" to the paths`)
	case len(s.collector.Items) == 0 && (len(paths) > 0 || s.envelope.file == ""):
		return errors.New("there is nothing to send; name files or folders, or pipe text in")
	}
	return nil
}

func (s *sendRun) add(cmd *cobra.Command, path string) error {
	if path == "-" || path == "/dev/stdin" {
		item := handoff.Item{Path: strings.TrimPrefix(filepath.ToSlash(s.stdinName), "./")}
		s.stdinName = ""
		return untilInterrupted(cmd, func() error { return s.collector.AddReader(item, cmd.InOrStdin()) })
	}
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("cannot send %q: %w", path, errors.Unwrap(err))
	}
	if info.Mode()&fs.ModeNamedPipe != 0 { // as from <(git diff)
		return untilInterrupted(cmd, func() error { return s.addPipe(path) })
	}
	as, err := arrivalPath(path)
	if err != nil {
		return err
	}
	return s.collector.AddAs(path, as)
}

func (s *sendRun) addPipe(path string) error {
	pipe, err := os.Open(path)
	if err != nil {
		return err
	}
	defer pipe.Close()
	return s.collector.AddReader(handoff.Item{}, pipe)
}

// arrivalPath is the path from the working directory or, for what lies outside
// it, the last name, as cp has it.
func arrivalPath(path string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(here, path)
	}
	if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative), nil
	}
	return filepath.Base(filepath.Clean(path)), nil
}

func (s *sendRun) noteOmissions(cmd *cobra.Command) {
	omitted := s.collector.Omitted
	for _, omission := range omitted[:min(len(omitted), maxOmissionsShown)] {
		printNote(cmd, "left out %s: %s", omission.Path, omission.Reason)
	}
	if more := len(omitted) - maxOmissionsShown; more > 0 {
		printNote(cmd, "left out %d more; --json lists them all", more)
	}
}
