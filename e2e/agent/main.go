// Command agent is a coding agent for tests, made of a model vendor's own loop, file tools and MCP bridge.
// It shares no code with Padlock, and has a module of its own so that Padlock does not depend on that vendor.
//
//	agent [-shell] [MCP_SERVER [ARGUMENT...]] <prompt
//
// It works in the current folder, asks the model at ANTHROPIC_BASE_URL, and prints the model's last words.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/anthropics/anthropic-sdk-go/v2"
	bridge "github.com/anthropics/anthropic-sdk-go/v2/mcp"
	"github.com/anthropics/anthropic-sdk-go/v2/tools/agenttoolset"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	shell := flag.Bool("shell", false, "give the model bash, beside the file tools")
	flag.Parse()
	if err := run(context.Background(), *shell, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, shell bool, server []string) error {
	if os.Getenv("ANTHROPIC_BASE_URL") == "" {
		return errors.New("set ANTHROPIC_BASE_URL to a stand-in model; this program is not for a real one")
	}
	prompt, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	place := &agenttoolset.AgentToolContext{Workdir: dir}
	tools := []anthropic.BetaTool{
		agenttoolset.BetaReadTool(place), agenttoolset.BetaWriteTool(place), agenttoolset.BetaEditTool(place),
	}
	if shell {
		tools = agenttoolset.BetaAgentToolset20260401(place)
	}
	defer agenttoolset.CloseAll(tools)
	if len(server) > 0 {
		session, served, err := connect(ctx, server)
		if err != nil {
			return err
		}
		defer session.Close()
		tools = append(tools, served...)
	}
	return converse(ctx, string(prompt), tools)
}

func connect(ctx context.Context, server []string) (*mcp.ClientSession, []anthropic.BetaTool, error) {
	cmd := exec.Command(server[0], server[1:]...)
	cmd.Stderr = os.Stderr
	host := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
	session, err := host.Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		return nil, nil, err
	}
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return nil, nil, errors.Join(err, session.Close())
	}
	tools, err := bridge.NewBetaTools(listed.Tools, session)
	return session, tools, err
}

func converse(ctx context.Context, prompt string, tools []anthropic.BetaTool) error {
	client := anthropic.NewClient()
	last, err := client.Beta.Messages.NewToolRunner(tools, anthropic.BetaToolRunnerParams{
		BetaMessageNewParams: anthropic.BetaMessageNewParams{
			Model: "stand-in", MaxTokens: 1024,
			Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(prompt))},
		},
		MaxIterations: 100, DisableThread: true,
	}).RunToCompletion(ctx)
	if err != nil {
		return err
	}
	for _, block := range last.Content {
		fmt.Println(block.Text)
	}
	return nil
}
