package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/settings"
)

func (p *padTools) sendTool() Tool {
	return Tool{
		Name: "locker_send",
		Description: "Hand files or folders to another agent without reading them yourself. Give task_id and to_agent, or a whole envelope. " +
			"Files of any kind keep their relative path, bytes and executable bit. Inside a folder, .git, links and what git ignores are left out. " +
			"Give the reader the whole link that is returned, for locker_receive.",
		Params: []Param{
			Array("paths", "Files and folders inside the working directory.", String("", "")).Required(),
			String("task_id", "Names the task."),
			String("to_agent", "The intended reader."),
			String("from_agent", "Your own name. A reader that checks signers needs the name that your key is listed under."),
			String("note", "Text for the reader, shown before the files."),
			constraintsParam(), allowedPathsParam(),
			Array("exclude", "Globs to leave out of folders.", String("", "")),
			envelopeParam("A whole envelope, for a budget or keys of your own. The arguments above override its fields."),
			onceParam(), paymentParam(),
		},
		OpenWorld: true, Run: Handle(p.send), OnInvalid: invalidDeposit,
	}
}

type sendArguments struct {
	sendingArguments
	Paths        []string `json:"paths"`
	Exclude      []string `json:"exclude"`
	TaskID       string   `json:"task_id"`
	ToAgent      string   `json:"to_agent"`
	FromAgent    string   `json:"from_agent"`
	Note         string   `json:"note"`
	Constraints  []string `json:"constraints"`
	AllowedPaths []string `json:"allowed_paths"`
}

// maxListed keeps a large folder's listing out of the sender's context.
const maxListed = 50

type sendResult struct {
	sentPad
	FileCount    int                `json:"file_count"`
	TotalBytes   int64              `json:"total_bytes"`
	Files        []string           `json:"files"`
	OmittedCount int                `json:"omitted_count,omitempty"`
	Omitted      []handoff.Omission `json:"omitted,omitempty"`
}

func (p *padTools) send(ctx context.Context, args sendArguments) (sendResult, error) {
	collected, err := p.collect(args)
	if err != nil {
		return sendResult{}, invalidDeposit(err)
	}
	draft := handoff.Draft{Items: collected.Items}
	if args.Note != "" {
		draft.Items = append([]handoff.Item{{Data: []byte(args.Note)}}, draft.Items...)
	}
	if draft.Envelope, err = args.envelope(draft.Items, cmp.Or(p.from, p.reader.As, "agent")); err != nil {
		return sendResult{}, invalidDeposit(err)
	}
	sent, err := p.sender.Send(ctx, draft, handoff.SendOptions{Once: args.Once, PaymentProof: args.Payment})
	if err != nil {
		return sendResult{}, failedDeposit(err)
	}
	files, omitted := collected.Items, collected.Omitted
	return sendResult{
		sentPad: p.describe(sent), FileCount: len(files), TotalBytes: handoff.Draft{Items: files}.Size(),
		Files:        handoff.Names(files[:min(len(files), maxListed)]),
		OmittedCount: len(omitted), Omitted: omitted[:min(len(omitted), maxListed)],
	}, nil
}

func (p *padTools) collect(args sendArguments) (*handoff.Collector, error) {
	root, err := p.openWorkdir()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	collector := &handoff.Collector{Exclude: args.Exclude, Private: settings.Private(p.writer, p.reader)}
	for _, path := range args.Paths {
		if err := collector.Add(root, path); err != nil {
			return nil, fmt.Errorf("%w (the working directory is %s)", err, root.Name())
		}
	}
	if len(collector.Items) == 0 {
		return nil, fmt.Errorf("the paths hold no file to send (%d entries were left out); name a file, or use locker_deposit for text alone", len(collector.Omitted))
	}
	return collector, nil
}

func (a sendArguments) envelope(items []handoff.Item, defaultSender string) (json.RawMessage, error) {
	var envelope handoff.Envelope
	if a.Envelope != nil {
		if err := envelope.Decode(a.Envelope); err != nil {
			return nil, fmt.Errorf("invalid envelope: %w", err)
		}
	}
	envelope.TaskID, envelope.ToAgent = cmp.Or(a.TaskID, envelope.TaskID), cmp.Or(a.ToAgent, envelope.ToAgent)
	envelope.FromAgent = cmp.Or(a.FromAgent, envelope.FromAgent, defaultSender)
	if envelope.TaskID == "" || envelope.ToAgent == "" {
		return nil, errors.New("task_id and to_agent are required, as arguments or in the envelope")
	}
	if a.Constraints != nil {
		envelope.Constraints = a.Constraints
	}
	if a.AllowedPaths != nil {
		envelope.AllowedPaths = a.AllowedPaths
	}
	if len(envelope.Artifacts) == 0 {
		envelope.Artifacts = handoff.Describe(items)
	}
	return envelope.Encode()
}
