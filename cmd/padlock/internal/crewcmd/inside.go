package crewcmd

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/mcp"
)

// insideCommands work only in a container of the crew, and are listed only there.
func insideCommands() []*cobra.Command {
	_, outside := desk.Inside()
	commands := []*cobra.Command{{
		Use: "ask QUESTION", Short: "Ask your task's sender, and print the answer", Args: cobra.MinimumNArgs(1),
		Example: `  padlock crew ask "Should the old flag stay?"`, RunE: ask,
	}, {
		Use: "tool NAME [JSON]", Short: "Call one of the runner's tools from a shell", Args: cli.Arguments(1, 2),
		Example: `  padlock crew tool task_finish '{"note": "Renamed the flag."}'`, RunE: callTool,
	}, {
		Use: "mcp", Short: "Serve the runner's tools to an MCP host", Args: cobra.NoArgs, Example: "  padlock crew mcp",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return mcp.ServeCrew(cmd.Context(), os.Getenv(agent.SocketVariable) != "", os.Stdin, os.Stdout)
		},
	}}
	for _, command := range commands {
		command.Hidden = outside != nil
	}
	return append(commands, &cobra.Command{
		Use: "relay", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return crew.Relay() },
	}, &cobra.Command{
		Use: "narrate", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return crew.Narrate(cmd.InOrStdin(), cmd.OutOrStdout()) },
	})
}

// callTool repeats a call for as long as its answer is pending.
func callTool(cmd *cobra.Command, args []string) error {
	for {
		answer, err := desk.Call(cmd.Context(), desk.Tool(args[0]), json.RawMessage(append(args, "{}")[1]))
		var told struct{ Status string }
		if err == nil {
			err = json.Unmarshal(answer, &told)
		}
		if err != nil {
			return err
		} else if told.Status != desk.Pending {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", answer)
			return err
		}
	}
}

func ask(cmd *cobra.Command, args []string) error {
	call := struct {
		Text        string `json:"text,omitempty"`
		WaitSeconds int    `json:"wait_seconds"`
	}{strings.Join(args, " "), desk.MaxWaitSeconds}
	for tool := desk.Reply; ; tool, call.Text = desk.Status, "" {
		arguments, _ := json.Marshal(call) // A string and a number always encode.
		answer, err := desk.Call(cmd.Context(), tool, arguments)
		var told struct{ Messages []struct{ Text string } }
		if err == nil {
			err = json.Unmarshal(answer, &told)
		}
		for _, message := range told.Messages {
			fmt.Fprintln(cmd.OutOrStdout(), message.Text)
		}
		if err != nil || len(told.Messages) > 0 {
			return err
		}
	}
}
