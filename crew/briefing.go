package crew

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/crew/internal/model"
	"github.com/padlock-kit/padlock/crew/internal/relay"
	gate "github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// preset is how one kind of agent is started. Its command gets the prompt on standard input.
type preset struct {
	// provider is empty for a custom command, which may use any model that the runner has a key for.
	provider model.Provider
	command  string
	env      []string
}

// Files that the runner writes in a container's home folder.
const (
	briefingFile = "briefing.md"
	mcpFile      = "mcp.json"
	geminiFile   = "gemini.json"
)

var presets = map[string]preset{
	"claude": {
		provider: model.Anthropic,
		command: `claude -p --bare --verbose --output-format stream-json --mcp-config "$PADLOCK_MCP_CONFIG" ` +
			`--strict-mcp-config --permission-mode acceptEdits --allowedTools Bash,mcp__padlock ` +
			`--disallowedTools WebSearch --permission-prompt-tool mcp__padlock__` + string(desk.Permission) +
			` | padlock crew narrate`,
		env: []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
	},
	"codex": {
		provider: model.OpenAI,
		command: `exec codex exec --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check ` +
			`-c 'model_provider="crew"' -c 'model_providers.crew.name="crew"' ` +
			`-c "model_providers.crew.base_url=\"$OPENAI_BASE_URL\"" ` +
			`-c 'model_providers.crew.env_key="OPENAI_API_KEY"' ` +
			`-c 'model_providers.crew.wire_api="responses"' -c 'web_search="disabled"' ` +
			`-c 'mcp_servers.padlock.command="` + relay.Program + `"' -c 'mcp_servers.padlock.args=["crew","mcp"]' ` +
			`-c 'mcp_servers.padlock.env_vars=["` + desk.RoleVariable + `","` + gate.SocketVariable + `"]' ` +
			`-c 'mcp_servers.padlock.default_tools_approval_mode="approve"' -`,
	},
	"gemini": {
		provider: model.Gemini,
		command:  `exec gemini --skip-trust --approval-mode yolo -p 'Do the task above.'`,
		env:      []string{"GEMINI_CLI_SYSTEM_SETTINGS_PATH=" + relay.Home + "/" + geminiFile},
	},
}

func presetOf(agent string) preset {
	if known, found := presets[strings.ToLower(agent)]; found {
		return known
	}
	return preset{command: agent}
}

// maxPromptBytes bounds the task's text on an agent's standard input. All of it is in the task's folder too.
const maxPromptBytes = 4 << 20

// brief returns the agent's command, and the files that tell it of its task.
func (a *agent) brief(ctx context.Context, source relay.Source) (relay.Process, []handoff.Item, error) {
	items := task.Attachments(a.taken.Task)
	later, err := a.mailbox.Transcript(ctx, a.taken.Thread, 1, maxMessageBytes)
	if err != nil {
		return relay.Process{}, nil, err
	}
	text := taskText(items)
	if !slices.ContainsFunc(a.taken.Messages[1:], func(m task.Message) bool { return m.Role == pad.AsSender }) {
		later = nil // An earlier attempt's own notes add nothing to the task.
	}
	for _, entry := range later {
		text += fmt.Sprintf("\n\n--- %s then sent a message of the kind %q:\n%s", entry.From, entry.Kind, entry.Text())
	}
	a.talk.setTask(text)
	briefing, chosen := a.briefing(source), presetOf(a.settings.Agent)
	if chosen.provider != "" {
		text = briefing + "\n# The task\n\n" + text
	}
	own := map[string]string{desk.RoleVariable: string(a.role)}
	if a.settings.Gate {
		own[gate.SocketVariable] = relay.GateSocket
	}
	env := slices.Concat(proxyEnvironment(), a.models.Environment("http://"+desk.Address+modelPath),
		chosen.env, []string{
			"TERM=xterm-256color", "PADLOCK_TASK=" + a.taken.ID(), "PADLOCK_TASK_DIR=" + relay.TaskDir,
			"PADLOCK_BASE=" + source.Base, "PADLOCK_CHECK=" + a.assigned.Check,
			"PADLOCK_BRIEFING=" + relay.Home + "/" + briefingFile, "PADLOCK_MCP_CONFIG=" + relay.Home + "/" + mcpFile,
		})
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	for i, name := range handoff.Names(items) {
		items[i].Path = path.Join(path.Base(relay.TaskDir), name)
	}
	files := slices.Concat(items, hostSettings(own), []handoff.Item{{Path: briefingFile, Data: []byte(briefing)}})
	return relay.Process{Args: []string{"sh", "-c", chosen.command}, Env: env, Input: []byte(text), Terminal: true},
		files, nil
}

// taskText joins a task's texts. If it has none, that is its first file, such as task.md.
func taskText(items []handoff.Item) string {
	texts := slices.DeleteFunc(slices.Clone(items), handoff.Item.IsFile)
	if len(texts) == 0 {
		texts = items[:min(len(items), 1)]
	}
	var parts []string
	room := int64(maxPromptBytes)
	for _, item := range texts {
		if content, err := item.Bytes(room); err == nil && item.IsReadable() {
			parts, room = append(parts, string(content)), room-item.Size()
		} else {
			parts = append(parts, "(A part of the task is too long or is not text. It is in "+relay.TaskDir+".)")
		}
	}
	return strings.Join(parts, "\n\n")
}

// hostSettings give an agent's host the runner's tools.
func hostSettings(env map[string]string) []handoff.Item {
	variables, _ := json.Marshal(env) // Strings always encode.
	servers := fmt.Sprintf(`"mcpServers": {"padlock": {"command": %q, "args": ["crew", "mcp"], "env": %s}}`,
		relay.Program, variables)
	gemini := `"security": {"auth": {"selectedType": "gemini-api-key"}}, ` +
		`"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}, ` +
		`"tools": {"exclude": ["google_web_search", "web_fetch"]}`
	return []handoff.Item{
		{Path: mcpFile, Data: []byte("{" + servers + "}\n")},
		{Path: geminiFile, Data: []byte("{" + servers + ", " + gemini + "}\n")},
	}
}

var duties = map[desk.Role]string{
	desk.Dev: "Do the task in the current folder. When you end, " +
		"whatever you have changed is committed, and the branch that is checked out is sent back. " +
		"Before you end, call task_finish with a short account of your work.",
	desk.Reviewer: "Review another agent's work, which is checked out in the current folder: " +
		"`git diff $PADLOCK_BASE` shows it. Your own changes are thrown away. End with task_finish: " +
		"give your reasons " +
		"as the note, and set failed if the work should not be merged as it is.",
	desk.Tower: "You lead a crew, and may only read, delegate and report: your own changes are thrown away. " +
		"Split the " +
		"request into tasks that can be done apart, and give each to an agent with task_send. Wait with task_status, " +
		"and answer questions with task_reply. Check each result with task_review, have another agent judge it with " +
		"task_send's review, and ask for changes with task_reply's reopen. Then merge it with crew_act, " +
		"and push or open " +
		"a pull request only if the request asks for that. End with task_finish, whose note is your report.",
}

// briefing tells an agent its part and its limits.
func (a *agent) briefing(source relay.Source) string {
	envelope := a.taken.Task.Envelope
	lines := []string{
		fmt.Sprintf("# You are the %s for the task %q, from %s", a.role, a.taken.ID(), a.taken.Status.From), "",
		duties[a.role], "", "- The task's own files are in " + relay.TaskDir + ".",
		"- To ask its sender a question, call task_reply with wait_seconds.",
		"- You have no network but a proxy, which passes only the hosts that your owner has listed. " +
			"A 403 from the proxy means that a host is not listed. The owner has then been asked, " +
			"so try again later, " +
			"and do not look for another way.",
	}
	add := func(applies bool, format string, args ...any) {
		if applies {
			lines = append(lines, "- "+fmt.Sprintf(format, args...))
		}
	}
	add(envelope.AllowedPaths != nil && a.role != desk.Reviewer,
		"Only these paths may change, and work that changes any other is refused: %q.", envelope.AllowedPaths)
	add(a.assigned.Check != "", "This check must pass, in a fresh container: %s", a.assigned.Check)
	add(source.Tip != source.Base &&
		a.role == desk.Dev, "The checkout has the commits of an earlier attempt. Go on from them.")
	if left, limited := a.budget.Left(); limited {
		add(true, "You are stopped once you have spent %.2f US dollars. A tower pays its tasks' budgets out of that.",
			left)
	}
	for _, constraint := range envelope.Constraints {
		add(true, "The sender also asks: %s", constraint)
	}
	return strings.Join(lines, "\n") + "\n"
}
