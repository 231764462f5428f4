package mcp

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/padlock-kit/padlock/internal/release"
	"github.com/padlock-kit/padlock/mcp/internal/crew"
	"github.com/padlock-kit/padlock/mcp/internal/files"
	"github.com/padlock-kit/padlock/mcp/internal/gate"
	"github.com/padlock-kit/padlock/mcp/internal/pads"
	"github.com/padlock-kit/padlock/mcp/internal/tasks"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/task"
)

// Settings are the choices of the user who runs the server.
type Settings = tool.Settings

var toolsets = map[string]func() tool.Set{
	"pads":  func() tool.Set { return &pads.Toolset{} },
	"files": func() tool.Set { return &files.Toolset{} },
	"tasks": func() tool.Set { return &tasks.Toolset{} },
	"gate":  func() tool.Set { return &gate.Toolset{} },
}

// ToolsetNames lists the toolsets that [Serve] knows.
func ToolsetNames() []string { return slices.Sorted(maps.Keys(toolsets)) }

// CheckToolsets returns the error that [Serve] would for these names.
func CheckToolsets(names []string) error {
	_, err := choose(names)
	return err
}

// Serve answers messages from in until that ends and every call has been
// answered, or until ctx ends.
func Serve(ctx context.Context, toolsetNames []string, settings Settings, in io.Reader, out io.Writer) error {
	chosen, err := choose(toolsetNames)
	if err != nil {
		return err
	}
	return serve(ctx, chosen, settings, in, out)
}

// ServeCrew is [Serve] for an agent inside one of the crew's containers, where the tools lead to its runner.
func ServeCrew(ctx context.Context, withGate bool, in io.Reader, out io.Writer) error {
	chosen := []tool.Set{&crew.Toolset{}}
	if withGate {
		chosen = append(chosen, &gate.Toolset{})
	}
	return serve(ctx, chosen, Settings{}, in, out)
}

func serve(ctx context.Context, chosen []tool.Set, settings Settings, in io.Reader, out io.Writer) error {
	named := settings.Workdir
	settings.Workdir, settings.NoWorkdir = task.ProjectDir(named)
	if named != "" && settings.NoWorkdir != nil {
		return fmt.Errorf("--workdir (LOCKER_WORKDIR): %w", settings.NoWorkdir)
	}
	var tools []tool.Tool
	var instructions []string
	options := []server.ServerOption{server.WithToolCapabilities(false), server.WithRecovery()}
	for _, toolset := range chosen {
		if err := toolset.Open(ctx, settings); err != nil {
			return err
		}
		if closer, ok := toolset.(io.Closer); ok {
			defer closer.Close()
		}
		if watcher, ok := toolset.(tool.Watcher); ok {
			options = append(options, server.WithToolHandlerMiddleware(watchedBy(watcher)))
		}
		tools = append(tools, toolset.Tools()...)
		instructions = append(instructions, toolset.Instructions())
	}
	protocol := server.NewMCPServer("lockermcp", release.Version,
		append(options, server.WithInstructions(strings.Join(instructions, "\n\n")))...)
	ordered := map[string]bool{}
	for _, t := range tools {
		protocol.AddTool(t.Definition(), withArguments(t.Serve))
		ordered[t.Name] = t.Ordered
	}
	return (&stdio{protocol: protocol, ordered: ordered, out: out, calls: newCallQueue()}).serve(ctx, in)
}

func watchedBy(watcher tool.Watcher) server.ToolHandlerMiddleware {
	return func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
		return func(ctx context.Context, request mcpgo.CallToolRequest) (*mcpgo.CallToolResult, error) {
			defer watcher.Calling()()
			return next(ctx, request)
		}
	}
}

func choose(names []string) ([]tool.Set, error) {
	var chosen []tool.Set
	known, seen := strings.Join(ToolsetNames(), ", "), map[string]bool{}
	for _, given := range names {
		name := strings.ToLower(strings.TrimSpace(given))
		if toolsets[name] == nil {
			return nil, fmt.Errorf("there is no toolset %q; choose from %s", given, known)
		}
		if !seen[name] {
			chosen, seen[name] = append(chosen, toolsets[name]()), true
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no toolset is named; choose from %s", known)
	}
	return chosen, nil
}
