package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// host is an agent's host, with a lockermcp that keeps running between calls.
type host struct {
	*sdk.ClientSession
	b *bench
}

type arguments = map[string]any

// startHost runs lockermcp in a project, which is a folder of the section's. The caller closes it.
func (b *bench) startHost(project string, settings []string, flags ...string) (host, error) {
	cmd := b.command("lockermcp", settings, flags...)
	cmd.Dir = filepath.Join(b.dir, project)
	folderErr := os.MkdirAll(cmd.Dir, 0o755)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).
		Connect(b.ctx, &sdk.CommandTransport{Command: cmd}, nil)
	return host{session, b}, cmp.Or(folderErr, err)
}

// call requires that a tool succeeds, and that its result holds want. It decodes that into result, unless it is nil.
func (h host) call(tool string, given arguments, want string, result any) error {
	answer, err := h.CallTool(h.b.ctx, &sdk.CallToolParams{Name: tool, Arguments: given})
	if err != nil {
		return fmt.Errorf("%s: %w", tool, err)
	}
	content, err := json.Marshal(answer.StructuredContent)
	if err != nil || answer.IsError || !bytes.Contains(content, []byte(want)) {
		return fmt.Errorf("%s: want %s, got %.400s", tool, want, content)
	} else if result == nil {
		return nil
	}
	return json.Unmarshal(content, result)
}
