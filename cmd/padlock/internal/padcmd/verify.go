package padcmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

type verifyRun struct {
	reader handoff.ReaderSettings
	out    show.Delivery
}

func verifyCommand() *cobra.Command {
	var v verifyRun
	cmd := &cobra.Command{
		Use:     "verify FILE [LINK]",
		Short:   "Check an exported pad offline",
		Example: "  padlock verify task.pad \"$LINK\"",
		Long: `Check an archive from 'padlock export', with no network. Give the link or --head: without one, a
pad that was rewritten from start to end still looks consistent. With --out, also save its items.`,
		Args: cli.Arguments(1, 2),
		RunE: v.run,
	}
	shared.BindReader(cmd.Flags(), &v.reader)
	v.out.Bind(cmd)
	cmd.Flags().String("head", "", "the `hash` that the writer computed")
	return cmd
}

func (v *verifyRun) run(cmd *cobra.Command, args []string) error {
	if strings.Contains(args[0], "://") {
		return errors.New("verify checks a file from 'padlock export'; to check a link, use 'padlock inspect'")
	}
	head, key, err := trustedHead(cmd, args[1:])
	if err != nil {
		return err
	}
	policy, err := connect.Policy(cmd, v.reader)
	if err != nil {
		return err
	}
	if v.out.Folder != "" && head == nil && policy.AllowedSigners == nil {
		return errors.New("--out saves only what is proven; add the link, --head or --allowed-signers")
	}
	archive, err := connect.OpenArgument(cmd, args[0])
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	defer archive.Close()
	verified, err := terminal.Interruptibly(cmd.Context(), func() (*client.Verified, error) {
		return client.ReadArchive(archive, client.ReadOptions{Head: head, UpToHead: len(args) > 1})
	})
	if err != nil {
		return err
	}
	defer verified.Close()
	if v.out.Folder == "" {
		return v.report(cmd, verified, key, policy)
	}
	received, err := handoff.Open(verified, key, policy)
	if err != nil {
		return err
	}
	return v.out.Deliver(cmd, received, handoff.TrustedFiles(handoff.WriterSettings{}, v.reader))
}

// headFlag returns the value of --head, or nil if it was not given.
func headFlag(cmd *cobra.Command) (*pad.Hash, error) {
	flag := cmd.Flags().Lookup("head")
	if !flag.Changed {
		return nil, nil
	}
	head, err := pad.ParseHash(flag.Value.String())
	if err != nil {
		return nil, fmt.Errorf("--head: %w", err)
	}
	return &head, nil
}

func trustedHead(cmd *cobra.Command, links []string) (head *pad.Hash, key string, err error) {
	switch {
	case len(links) == 0:
		head, err = headFlag(cmd)
		return head, "", err
	case cmd.Flags().Changed("head"):
		return nil, "", errors.New("give the link or --head, not both")
	}
	link, err := connect.LinkArgument(cmd, links[0])
	return &link.Head, link.Key, err
}

func (v *verifyRun) report(cmd *cobra.Command, verified *client.Verified, key string, policy handoff.Policy) error {
	received, err := handoff.OpenIfPossible(verified, key, policy)
	if err != nil {
		return err
	}
	if verified.Verdict() != client.TrustedHeadMatch && policy.AllowedSigners == nil {
		cli.Note(cmd, "to prove that this is what the writer sent, add the link or --head")
	}
	return show.NewReport(verified, received).Write(cmd)
}
