package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sniff"
	"github.com/padlock-kit/padlock/internal/shell"
)

// maxStderr is far more than a fact holds, so the cut falls after the masking.
const maxStderr = 256 << 10

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	command := shell.Quote(request.Argv...)
	if len(request.Argv) == 0 || request.Argv[0] == "" || strings.ContainsRune(command, 0) {
		return source.Plan{}, errors.New(`argv must be a program and its arguments, with no NUL, such as ["df", "-h"]`)
	}
	plan := source.Plan{Risk: source.Read, Action: command, Run: func(ctx context.Context, out *source.Output) error {
		client, _, err := s.connect(ctx, env.Secret)
		if err != nil {
			return err
		}
		defer client.Close()
		err = run(client, command, out)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("the command did not end in time, and may still be running on the host: %w", ctx.Err())
		}
		return err
	}}
	if !slices.ContainsFunc(s.Allow, func(pattern string) bool { return matches(pattern, request.Argv) }) {
		plan.Risk, plan.Ask = source.Write, "it matches no allowed pattern"
	} else if env.Mask.HoldsPersonalData(strings.Join(request.Argv, " ")) {
		plan.Ask = source.MayConfirmAGuess
	}
	return plan, nil
}

func run(client *ssh.Client, command string, out *source.Output) error {
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	stdout, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	var stderr head
	session.Stderr = &stderr
	if err := session.Start(command); err != nil {
		return err
	}
	text, isText := sniff.Text(stdout)
	if !isText {
		out.Fact("stdout", source.Text("left out, since it is not text"))
	} else if err := out.Copy(text); err != nil {
		return err
	}
	// The command runs to its end, however much it prints.
	if _, err := io.Copy(io.Discard, text); err != nil {
		return err
	}
	status, err := 0, session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		status, err = exit.ExitStatus(), nil
	}
	out.Fact("exit_code", source.Int(int64(status)))
	if len(stderr) > 0 {
		out.Fact("stderr", stderr.cell())
	}
	return err
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxStderr-len(*h))]...)
	return len(p), nil
}

// cell treats standard error as [source.Output.Copy] treats standard output.
func (h *head) cell() source.Cell {
	text, isText := sniff.Text(bytes.NewReader(*h))
	if !isText {
		return source.Text("left out, since it is not text")
	}
	decoded, _ := io.ReadAll(text) // it reads from memory
	return source.Text(strings.ToValidUTF8(string(decoded), "\uFFFD"))
}
