package task

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// ErrHostFile means that saving would write a file for which [IsHostFile] is true.
var ErrHostFile = errors.New("an agent host, an editor or a git hook would obey or run it")

// hostNames are patterns for files, and for folders whose whole content counts. They are in lower case.
var hostNames = []string{
	// Instructions and skills.
	"claude.md", "claude.local.md", "agents.md", "agents.*.md", "agent.md", "gemini.md", "qwen.md", "warp.md",
	"crush.md", "skill.md", "copilot-instructions.md", "*.instructions.md", "*.prompt.md", "*.agent.md",
	"*.chatmode.md", ".rules", ".cursorrules", ".windsurfrules", ".clinerules", ".roorules*", ".roomodes",
	".goosehints",
	// The settings of agent hosts, which name servers and hooks to run, and their lists of files to leave unread.
	".mcp.json", ".claude", ".claude.json", ".claude-plugin", ".codex", ".agents", ".agent", ".cursor", ".gemini",
	".qwen", ".copilot", ".windsurf", ".devin", ".cline", ".roo", ".kilocode", ".kiro", ".continue", ".junie",
	".amazonq", ".augment", ".trae", ".factory", ".openhands", ".opencode", "opencode.json", "opencode.jsonc",
	".crush.json", ".aider.conf.yml", ".cursorignore", ".geminiignore", ".aiderignore",
	// Editors and shells, which run tasks when a folder is opened.
	".vscode", "*.code-workspace", ".idea", ".zed", ".devcontainer", ".devcontainer.json", ".dir-locals.el",
	".exrc", ".nvimrc", ".nvim.lua", ".envrc",
	// Managers of git hooks.
	".husky", ".huskyrc*", "husky.config.*", ".githooks", ".git-hooks", ".pre-commit-config.y*ml", "prek.toml",
	"lefthook.*", "lefthook-local.*", ".lefthook*", ".overcommit.yml", ".simple-git-hooks.*", "simple-git-hooks.*",
	".lintstagedrc*", "lint-staged.config.*",
}

// hookName matches the hooks that git runs on a developer's machine. core.hooksPath can put them in any folder.
var hookName = regexp.MustCompile(`^(?:pre-(?:commit|merge-commit|push|rebase|applypatch|auto-gc)|` +
	`post-(?:commit|checkout|merge|rewrite|applypatch|index-change)|(?:prepare-commit|commit|applypatch)-msg|` +
	`reference-transaction)$`)

// githubFolders are the folders in .github that Copilot obeys.
var githubFolders = []string{"agents", "chatmodes", "copilot", "hooks", "instructions", "prompts", "skills"}

// IsHostFile reports whether an agent host, an editor or a manager of git hooks obeys or runs the file
// at a relative path, without anyone asking it to. Hosts look for such files in subfolders too, so
// every depth counts.
func IsHostFile(location string) bool {
	previous := ""
	for name := range strings.FieldsFuncSeq(location, func(r rune) bool { return r == '/' || r == '\\' }) {
		name = plainName(name)
		matches := func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // Every pattern is well formed.
			return matched
		}
		if slices.ContainsFunc(hostNames, matches) || previous == ".github" && slices.Contains(githubFolders, name) {
			return true
		}
		previous = name
	}
	return hookName.MatchString(previous)
}

// plainName returns the name that a lenient file system would open. macOS and Windows ignore letter
// case, macOS ignores some invisible characters, and Windows drops final dots and a stream's name.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, ":")
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
	return strings.TrimRight(name, ". ")
}
