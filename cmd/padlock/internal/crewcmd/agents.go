package crewcmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/deck"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func currentBoard(ctx context.Context, dir string) (*crew.Control, crew.Board, error) {
	control, err := crew.Dial(dir)
	if err != nil {
		return nil, crew.Board{}, err
	}
	board, err := control.Board(ctx)
	return control, board, err
}

// onRunner completes a command that acts on the running crew.
func onRunner(cmd *cobra.Command, run func(*cobra.Command, *crew.Control, crew.Board, []string) error) *cobra.Command {
	cmd.RunE = inFolder(cmd, func(cmd *cobra.Command, dir string, args []string) error {
		control, board, err := currentBoard(cmd.Context(), dir)
		if err != nil {
			return err
		}
		return run(cmd, control, board, args)
	})
	return cmd
}

func boardCommand() *cobra.Command {
	cmd := onRunner(&cobra.Command{
		Use: "board", Short: "List the crew's agents, and the questions that wait for you", Args: cobra.NoArgs,
		Example: "  padlock crew board",
	}, printBoard)
	cmd.Flags().Bool("json", false, "print the board as JSON")
	return cmd
}

func printBoard(cmd *cobra.Command, _ *crew.Control, board crew.Board, _ []string) error {
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, board)
	}
	if len(board.Agents) == 0 {
		cli.Note(cmd, "no agent has had a task yet; send one with 'padlock send --to %s --code FILE'", board.Name)
		return nil
	}
	rows := [][]string{{"TASK", "ROLE", "STATE", "TIME", "SPENT", "DETAIL"}}
	for _, agent := range board.Agents {
		end := agent.EndedAt
		if end.IsZero() {
			end = time.Now()
		}
		rows = append(rows, []string{
			agent.Task, string(agent.Role), string(agent.State), phrase.Span(end.Sub(agent.StartedAt)),
			fmt.Sprintf("$%.2f", agent.SpentUSD), agent.Detail,
		})
	}
	if err := cli.PrintRows(cmd, rows); err != nil {
		return err
	}
	for _, request := range board.Requests {
		fmt.Fprintf(cmd.OutOrStdout(),
			"\nRequest %s, from %s ('padlock crew approve %[1]s' or 'padlock crew deny %[1]s'):\n",
			request.ID, terminal.EscapeLine(request.Task))
		show.PrintText(cmd.OutOrStdout(), request.Text)
	}
	return nil
}

func attachCommand() *cobra.Command {
	return onRunner(&cobra.Command{
		Use: "attach TASK", Short: "Watch an agent's terminal, and type at it", Args: cli.Arguments(1, 1),
		Example: "  padlock crew attach fix",
	}, func(cmd *cobra.Command, control *crew.Control, board crew.Board, args []string) error {
		agent, err := board.Find(args[0])
		if err != nil {
			return err
		}
		if agent.EndedAt.IsZero() && atTerminal(cmd) {
			return deck.Attach(cmd.Context(), control, agent)
		}
		return printOutput(cmd, control, agent)
	})
}

// printOutput follows an agent's output as plain lines.
func printOutput(cmd *cobra.Command, control *crew.Control, agent crew.Agent) error {
	output, err := control.Terminal(cmd.Context(), agent.ID)
	if err != nil {
		return err
	}
	defer output.Close()
	for lines := bufio.NewReader(output); ; {
		line, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) || cmd.Context().Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), terminal.EscapeText(ansi.Strip(string(line))))
	}
}

func stopCommand() *cobra.Command {
	return onRunner(&cobra.Command{
		Use: "stop TASK", Short: "Stop an agent; its task fails, with the work that it has done",
		Args:    cli.Arguments(1, 1),
		Example: "  padlock crew stop fix",
	}, func(cmd *cobra.Command, control *crew.Control, board crew.Board, args []string) error {
		agent, err := board.Find(args[0])
		if err == nil {
			err = control.Stop(cmd.Context(), agent.ID)
		}
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Stopping the agent of the task", terminal.EscapeLine(agent.Task))
		}
		return err
	})
}

func answerCommand(yes bool) *cobra.Command {
	verb, word, done := "deny", "no", "Denied"
	if yes {
		verb, word, done = "approve", "yes", "Approved"
	}
	return onRunner(&cobra.Command{
		Use: verb + " ID", Short: "Say " + word + " to a request that the board lists", Args: cli.Arguments(1, 1),
		Example: "  padlock crew " + verb + " 412301",
	}, func(cmd *cobra.Command, control *crew.Control, board crew.Board, args []string) error {
		if err := control.Answer(cmd.Context(), args[0], yes); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), done+":")
		for _, request := range board.Requests {
			if request.ID == args[0] {
				show.PrintText(cmd.OutOrStdout(), request.Text)
			}
		}
		return nil
	})
}
