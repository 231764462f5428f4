package pads

import (
	"cmp"
	"context"
	"fmt"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/task"
)

func (p *Toolset) sendTool() tool.Tool {
	return tool.Tool{
		Name: "locker_send",
		Description: "Hand files or folders to another agent without reading them yourself. " +
			"Give task_id and to_agent, or a whole envelope. " +
			"Files of any kind keep their relative path, bytes and executable bit. Inside a folder, .git, " +
			"links and what git ignores are left out. " +
			"Give the reader the whole link that is returned, for locker_receive.",
		Params: []tool.Param{
			tool.Array("paths", "Files and folders inside the working directory.", tool.String("", "")).Required(),
			tool.String("task_id", "Names the task."),
			tool.String("to_agent", "The intended reader."),
			tool.String("from_agent",
				"Your own name. A reader that checks signers needs the name that your key is listed under."),
			tool.String("note", "Text for the reader, shown before the files."),
			constraintsParam(), allowedPathsParam(),
			tool.Array("exclude", "Globs to leave out of folders.", tool.String("", "")),
			envelopeParam("A whole envelope, for a budget or keys of your own. " +
				"The arguments above override its fields."),
			tool.String("expires", "Have the daemon delete the pad after this long, such as 12h or 7d."),
			onceParam(), paymentParam(),
		},
		OpenWorld: true, Run: tool.Handle(p.send), OnInvalid: invalidDeposit,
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
	Expires      string   `json:"expires"`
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

func (p *Toolset) send(ctx context.Context, args sendArguments) (sendResult, error) {
	brief, err := p.brief(ctx, args)
	if err != nil {
		return sendResult{}, invalidDeposit(err)
	}
	options := handoff.SendOptions{Once: args.Once, PaymentProof: args.Payment}
	if args.Expires != "" {
		if err := setting.Duration(&options.Life).Set(args.Expires); err != nil {
			return sendResult{}, invalidDeposit(fmt.Errorf(`argument "expires": %w`, err))
		}
	}
	collected := &handoff.Collector{
		Exclude: args.Exclude, Private: handoff.PrivateFiles(p.settings.Writer, p.settings.Reader),
	}
	defer collected.Close()
	if err := p.collect(ctx, collected, args.Paths); err != nil {
		return sendResult{}, invalidDeposit(err)
	}
	items := collected.Items
	if args.Note != "" {
		items = append([]handoff.Item{{Data: []byte(args.Note)}}, items...)
	}
	draft, err := brief.Draft(items)
	if err != nil {
		return sendResult{}, invalidDeposit(err)
	}
	sent, err := p.sender.Send(ctx, draft, options)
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

func (p *Toolset) collect(ctx context.Context, collector *handoff.Collector, paths []string) error {
	root, err := task.OpenWorkdir(p.settings.Workdir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range paths {
		if err := collector.Add(ctx, root, path); err != nil {
			return fmt.Errorf("%w (the working directory is %s)", err, root.Name())
		}
	}
	if len(collector.Items) == 0 {
		return fmt.Errorf("the paths hold no file to send (%d entries were left out); name a file, "+
			"or use locker_deposit for text alone", len(collector.Omitted))
	}
	return nil
}

// brief is the call's envelope, with its arguments on top.
func (p *Toolset) brief(ctx context.Context, a sendArguments) (handoff.Brief, error) {
	spec := task.Spec{Dir: p.settings.Workdir, Brief: handoff.Brief{
		Written: a.Envelope, TaskID: a.TaskID, From: a.FromAgent, To: a.ToAgent,
		DefaultFrom: cmp.Or(p.settings.From, p.settings.Reader.As, "agent"),
		Constraints: a.Constraints, AllowedPaths: a.AllowedPaths, ReplaceLists: true,
	}}
	err := spec.Resolve(ctx)
	return spec.Brief, err
}
