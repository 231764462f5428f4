// Package mcp serves Padlock's tools over the Model Context Protocol. It only
// decodes arguments and words results: the work is done by the packages that
// it calls.
package mcp

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/server"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/internal/cli"
)

// Toolset is a group of tools that --tools can name. If it is also an
// [io.Closer], it is closed when the server stops.
type Toolset interface {
	// Flags defines the toolset's settings. It runs even if the toolset is not chosen.
	Flags(flags *pflag.FlagSet)
	// Instructions tells a model, in a few sentences, what the tools are for.
	Instructions() string
	// Tools lists the tools. It does no I/O, and may run before Open.
	Tools() []Tool
	// Open checks the settings before any tool runs. Its error stops start-up.
	// The context lasts as long as the server.
	Open(ctx context.Context) error
}

var toolsets = map[string]func() Toolset{
	"pads":  func() Toolset { return &padTools{} },
	"files": func() Toolset { return &fileTools{} },
	"gate":  func() Toolset { return &gateTools{} },
}

// Server is the lockermcp server.
type Server struct {
	chosen   []string
	toolsets map[string]Toolset
}

// NewServer defines --tools and each toolset's settings on flags, which must be
// parsed before [Server.Serve].
func NewServer(flags *pflag.FlagSet) *Server {
	s := &Server{toolsets: map[string]Toolset{}}
	flags.StringSliceVar(&s.chosen, "tools", []string{"pads"}, "toolsets to serve, separated by commas: "+strings.Join(ToolsetNames(), ", "))
	cli.BindEnv(flags, "tools", "LOCKER_TOOLS")
	for name, create := range toolsets {
		s.toolsets[name] = create()
		s.toolsets[name].Flags(flags)
	}
	return s
}

// ToolsetNames lists what --tools accepts.
func ToolsetNames() []string { return slices.Sorted(maps.Keys(toolsets)) }

// Serve answers messages from in until that ends and every call has been
// answered, or until ctx ends.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	chosen, err := s.choose()
	if err != nil {
		return err
	}
	var tools []Tool
	var instructions []string
	for _, toolset := range chosen {
		if err := toolset.Open(ctx); err != nil {
			return err
		}
		if closer, ok := toolset.(io.Closer); ok {
			defer closer.Close()
		}
		tools = append(tools, toolset.Tools()...)
		instructions = append(instructions, toolset.Instructions())
	}
	protocol := server.NewMCPServer("lockermcp", cli.Version,
		server.WithToolCapabilities(false), server.WithRecovery(), server.WithInstructions(strings.Join(instructions, "\n\n")))
	ordered := map[string]bool{}
	for _, tool := range tools {
		protocol.AddTool(tool.definition(), tool.handle)
		ordered[tool.Name] = tool.Ordered
	}
	return (&stdio{protocol: protocol, ordered: ordered, out: out}).serve(ctx, in)
}

func (s *Server) choose() ([]Toolset, error) {
	var chosen []Toolset
	known := strings.Join(ToolsetNames(), ", ")
	for _, name := range s.chosen {
		toolset, found := s.toolsets[strings.ToLower(strings.TrimSpace(name))]
		if !found {
			return nil, fmt.Errorf("--tools: there is no toolset %q; choose from %s", name, known)
		}
		if !slices.Contains(chosen, toolset) {
			chosen = append(chosen, toolset)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--tools is empty; choose from %s", known)
	}
	return chosen, nil
}
