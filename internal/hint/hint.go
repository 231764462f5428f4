// Package hint holds the next steps that both the command line and the MCP server
// add to an error. Libraries return plain errors, and never import this package.
package hint

// byCause is keyed by the names that package task gives to errors. A hint names
// variables, which both front ends read.
var byCause = map[string]string{
	"daemon_unreachable": "start one with 'lockerd' (in a clone: 'go run ./cmd/lockerd' or 'docker compose up'), " +
		"or set LOCKER_URL to one that is running",
	"no_daemon_behind_edge": "if lockerd is down, start it with 'docker compose up'",
	"bad_create_token":      "set LOCKER_CREATE_TOKEN to the token that the daemon's operator chose",
	"read_only_daemon":      "start your own daemon ('lockerd' or 'docker compose up') and set LOCKER_URL to it",
	"payment_required":      "'padlock pay --keystore FILE' pays and prints the proof",
	"no_key":                "use the whole padlock+ link, or give your private key with --identity (PADLOCK_IDENTITY)",
	"signature_required":    "ask the writer to send it with --sign",
	"host_file": "read it first; a person can then save it with 'padlock receive LINK --out FOLDER " +
		"--host-files'",
	"over_daemon_limit": "send less, or raise the daemon's LOCKER_MAX_DEPOSIT_BYTES and, if it is set or the daemon " +
		"is an older one, LOCKER_MAX_PAD_BYTES",
	"over_format_limit": "no pad holds more, so send it in parts",
	"no_crew":           "run 'padlock crew init --from NAME --image IMAGE --agent AGENT'",
	"crew_not_running":  "start it with 'padlock crew run'",
	"member_quota_full": "'padlock delete --finished' makes room, or the operator can raise LOCKER_MEMBER_QUOTA_BYTES",
	"unfinished_task":   "add --force to delete it all the same",
	"unknown_task":      "its sender has deleted it, or it has expired; any work on it stays in its checkout",
	"not_joined":        "run 'padlock join NAME' once, with a name such as planner or worker",
	"which_name":        "choose one with --as or PADLOCK_AS, and a daemon with LOCKER_URL",
	"bad_member_token": "if lockerd was started in another folder, start it again beside its old locker.db; " +
		"otherwise run 'padlock join NAME' again",
	"invitation_needed": "its operator prints one with 'lockerd members invite NAME' (in a Compose stack: " +
		"'docker compose exec lockerd lockerd members invite NAME'); then run 'padlock join INVITATION'",
	"no_workdir": "ask the user to set LOCKER_WORKDIR to the project's folder",
}

// Add returns message with the next step for this cause, if there is one.
func Add(message, cause string) string {
	if next := byCause[cause]; next != "" {
		return message + "; " + next
	}
	return message
}
