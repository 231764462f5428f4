// Package agent is the agent's side of the gate: the requests that it can make,
// the replies that it gets, and a client for the console's socket. It holds no
// credential and knows no way to the hub. It is a package of its own so that
// lockermcp links no database driver.
package agent

import "encoding/json"

// Op is an operation. Its value is the name of its MCP tool.
type Op string

// The operations, with the fields of [Request] that each reads besides Profile.
// Brackets mark those that may be left at their zero value.
const (
	SQLQuery   Op = "sql_query"   // SQL: one statement that only reads
	SQLExecute Op = "sql_execute" // SQL: one statement that changes rows or the schema
	SQLSchema  Op = "sql_schema"  // [Table]: the columns of one table, or of all

	HTTPRequest Op = "http_request" // Path (with any query), [Method: GET], [Body], [ContentType]

	// These four serve the kinds file, log and bucket. Path is relative to the root, and
	// blank means the root itself.
	FileList   Op = "file_list"   // [Path: one folder], [Line: the first entry to return, from 1]
	FileRead   Op = "file_read"   // Path, [Line: the first to return, from 1], [Limit]
	FileSearch Op = "file_search" // Pattern (RE2), [Path: a file or folder], [Limit], [Count], [Context], [From]
	FileTail   Op = "file_tail"   // Path, [Limit]

	SSHRun Op = "ssh_run" // Argv

	MQQueues  Op = "mq_queues"  // nothing
	MQPeek    Op = "mq_peek"    // Queue, [Limit]
	MQPublish Op = "mq_publish" // RoutingKey, Body, [Exchange: the default one], [ContentType]

	// Reveal is answered by the console itself, on a profile of any kind.
	Reveal Op = "gate_reveal" // Pseudonym
)

// Request is one operation on one profile. The JSON names of the fields after
// Op are the arguments of the MCP tools.
type Request struct {
	Op          Op       `json:"op"`
	Profile     string   `json:"profile"`
	SQL         string   `json:"sql,omitempty"`
	Table       string   `json:"table,omitempty"`
	Method      string   `json:"method,omitempty"`
	Path        string   `json:"path,omitempty"`
	Body        string   `json:"body,omitempty"`
	ContentType string   `json:"content_type,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Line        int      `json:"line,omitempty"`
	Limit       int      `json:"limit,omitempty"`   // of lines, matches or messages
	Count       bool     `json:"count,omitempty"`   // count the matches in place of returning them
	Context     int      `json:"context,omitempty"` // lines to return before and after each match
	From        string   `json:"from,omitempty"`    // the fact next_from of a search that stopped early
	Argv        []string `json:"argv,omitempty"`
	Queue       string   `json:"queue,omitempty"`
	Exchange    string   `json:"exchange,omitempty"`
	RoutingKey  string   `json:"routing_key,omitempty"`
	Pseudonym   string   `json:"pseudonym,omitempty"`
}

// Result is what a request produced, masked and within the profile's bounds.
type Result struct {
	// Facts are single values, such as http_status, exit_code or rows_affected.
	Facts   map[string]json.RawMessage `json:"facts,omitempty"`
	Columns []string                   `json:"columns,omitempty"`
	Rows    [][]json.RawMessage        `json:"rows,omitzero"`
	Text    string                     `json:"text,omitempty"`
	// Truncated reports that a bound cut the rows or the text short.
	Truncated bool `json:"truncated,omitempty"`
}
