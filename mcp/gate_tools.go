package mcp

import "github.com/padlock-kit/padlock/gate/agent"

func (g *gateTools) Tools() []Tool {
	const reads, mayWrite = true, false
	statement := String("sql", "One statement.").Required()
	file := String("path", "A file, relative to the profile's root.").Required()
	limit := func(of string) Param { return Integer("limit", "The most "+of+" to return.").Range(1, 100_000) }
	contentType := String("content_type", "The media type of the body.")
	return []Tool{
		{
			Name: "gate_profiles", Description: "List the targets that the gate can reach, and the tools for each.",
			ReadOnly: true, Idempotent: true, Run: Handle(g.profiles),
		},
		{
			Name: "gate_result", Description: "Collect the result of a request that was pending. It never runs a request again.",
			Params:   []Param{String("ticket", "The ticket that the request returned.").Required(), gateWaitParam()},
			ReadOnly: true, Idempotent: true, MaxResultChars: gateResultChars, Run: Handle(g.result),
		},
		g.request(agent.Reveal, reads, "Ask a person to show the value behind one pseudonym. Secrets are never shown.",
			String("pseudonym", "A pseudonym from a recent result of this profile.").Required()),

		g.request(agent.SQLSchema, reads, "List a database's tables and columns, and which columns are sensitive.",
			String("table", "Only this table.")),
		g.request(agent.SQLQuery, reads, "Read masked rows. A query that computes on, filters by or sorts by a sensitive column waits for a person.",
			statement),
		g.request(agent.SQLExecute, mayWrite, "Change rows or the schema. It always waits for a person.", statement),

		g.request(agent.HTTPRequest, mayWrite, "Call an HTTP API. The gate adds the credential.",
			String("path", "The path below the profile's base URL, with any query.").Required(),
			String("method", "GET unless given."), String("body", "The request's body."), contentType),

		g.request(agent.FileList, reads, "List a folder of a file or log profile.", String("path", "A folder; the root unless given.")),
		g.request(agent.FileRead, reads, "Read masked lines of a file or log.",
			file, Integer("line", "The first line to return, from 1.").Range(1, 1<<31-1), limit("lines")),
		g.request(agent.FileSearch, reads, "Search files or logs. The pattern is matched against masked text, so search for a pseudonym, not for its value.",
			String("pattern", "An RE2 regular expression.").Required(), String("path", "A file or folder; the root unless given."), limit("matches")),
		g.request(agent.FileTail, reads, "Read the last masked lines of a file or log.", file, limit("lines")),

		g.request(agent.SSHRun, mayWrite, "Run one program on a host, with no shell syntax. What the profile does not list as a read waits for a person.",
			Array("argv", "The program and its arguments.", String("", "")).Required()),

		g.request(agent.MQQueues, reads, "List RabbitMQ queues."),
		g.request(agent.MQPeek, reads, "Read masked messages and leave them on their queue.",
			String("queue", "The queue's name.").Required(), limit("messages")),
		g.request(agent.MQPublish, mayWrite, "Publish one message. It always waits for a person.",
			String("routing_key", "The queue's name, on the default exchange.").Required(), String("body", "The message.").Required(),
			String("exchange", "The default exchange unless given."), contentType),
	}
}
