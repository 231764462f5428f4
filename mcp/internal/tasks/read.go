package tasks

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// envelopeItem names a message's envelope, unless an item has that name.
const envelopeItem = "envelope"

func (t *Toolset) readTool() tool.Tool {
	return tool.Tool{
		Name: "task_read",
		Description: "Read more of a task: list a message's items, or get one item's text or image, " +
			"or the diff that task_review checked.",
		Params: []tool.Param{
			taskParam(),
			tool.Integer("message", "0 is the task. Default: the other side's latest."),
			tool.String("item", "Its name."),
			tool.Boolean("diff", "Read the reviewed diff."),
			tool.Integer("offset", "The byte to start at."),
			tool.Integer("length", "The most bytes to give."),
			tool.Integer("tail", "Only the last N lines."),
			tool.String("pattern", "Only lines that match this regexp."),
			tool.String("save_to", "Save to this project folder instead."),
		},
		Shows: true, Run: asMember(t, t.read),
	}
}

type readArguments struct {
	Task    string `json:"task"`
	Message *int   `json:"message"`
	Item    string `json:"item"`
	Diff    bool   `json:"diff"`
	SaveTo  string `json:"save_to"`
	selection
}

type readResult struct {
	Message *int `json:"message,omitempty"`
	// Saved counts the files that save_to now holds.
	Saved     int         `json:"saved,omitempty"`
	Notice    string      `json:"notice"`
	Untrusted readContent `json:"untrusted"`
	Image     *tool.Image `json:"image,omitempty"`
}

// readContent holds one of its two parts.
type readContent struct {
	*listing
	*excerpt
}

func (t *Toolset) read(ctx context.Context, mailbox *task.Mailbox, args readArguments) (readResult, error) {
	result := readResult{Notice: tool.UntrustedNote}
	if args.Diff {
		err := t.readDiff(ctx, mailbox, args, &result)
		return result, err
	}
	thread, err := mailbox.FindThread(ctx, args.Task, "")
	if err != nil {
		return result, err
	}
	seq := max(0, thread.LastFromOther(mailbox.RoleIn(thread.Status)))
	if args.Message != nil {
		seq = *args.Message
	}
	if seq < 0 || seq >= len(thread.Messages) {
		return result, invalid("there is no such message; the task has 0 to %d", len(thread.Messages)-1)
	}
	result.Message = &seq
	err = t.reading.use(ctx, mailbox, thread.Messages[seq], func(received *handoff.Received) error {
		return t.readMessage(ctx, received, args, &result)
	})
	return result, err
}

func (t *Toolset) readMessage(
	ctx context.Context, received *handoff.Received, args readArguments, result *readResult,
) (err error) {
	items := task.Attachments(received)
	names := handoff.Names(items)
	switch at := slices.Index(names, args.Item); {
	case at >= 0:
		items = items[at : at+1]
		items[0].Path = args.Item // A text keeps its number when it is saved alone.
	case args.Item == envelopeItem:
		items = []handoff.Item{{Path: "envelope.json", Data: received.RawEnvelope}}
	case args.Item != "":
		return invalid("message %d has no item %q; give another message, or one of: %s",
			*result.Message, tool.Clipped(args.Item), clip(phrase.List(names), messageBytes))
	}
	switch {
	case args.SaveTo != "":
		result.Saved, err = t.save(ctx, items, args.SaveTo)
		return err
	case args.Item == "" && args.selection == selection{}:
		shown, err := preview(items, firstPageBytes)
		result.Untrusted.listing = &shown
		return err
	case args.Item == "" && len(items) != 1:
		// The list of names is the only way to learn of the items that a preview leaves out.
		result.Untrusted.excerpt, err = args.of(ctx, nameList(names))
		return err
	case !items[0].IsReadable():
		result.Image, err = imageOf(items[0])
		result.Untrusted.excerpt = &excerpt{Size: items[0].Size()}
		return err
	}
	result.Untrusted.excerpt, err = args.of(ctx, items[0].Open())
	return err
}

func nameList(names []string) *io.SectionReader {
	var text []byte
	for _, name := range names {
		text = append(append(text, name...), '\n')
	}
	return spool.Of(text)
}

func (t *Toolset) save(ctx context.Context, items []handoff.Item, folder string) (int, error) {
	root, err := t.openProject()
	if err != nil {
		return 0, err
	}
	defer root.Close()
	saving, err := task.Save(ctx, items, task.Destination{Folder: folder, Within: root})
	if errors.Is(err, handoff.ErrExists) {
		err = invalid("%v; choose another save_to", err)
	}
	return len(saving.Files), err
}

// readDiff shows the commits that the latest review took in, and not the patch that their worker wrote.
func (t *Toolset) readDiff(ctx context.Context, mailbox *task.Mailbox, args readArguments, result *readResult) error {
	if args.Item != "" || args.Message != nil || args.SaveTo != "" {
		return invalid("diff goes with no message, item or save_to")
	}
	found, err := mailbox.Find(ctx, args.Task, pad.AsSender)
	if err != nil {
		return err
	}
	report, reviewed := t.reviews.Load(found.PadID)
	if !reviewed {
		return invalid("there is no diff yet; call task_review first")
	}
	var diff spool.Spool
	defer diff.Close()
	if err := report.(task.ReviewReport).WriteDiff(ctx, &diff); err != nil {
		return err
	}
	result.Untrusted.excerpt, err = args.of(ctx, io.NewSectionReader(&diff, 0, diff.Size()))
	return err
}

// openMessage keeps the message that was read last, so that each page of it costs no download.
type openMessage struct {
	mu       sync.Mutex
	head     pad.Hash
	received *handoff.Received
}

func (o *openMessage) use(
	ctx context.Context, mailbox *task.Mailbox, wanted task.Message, read func(*handoff.Received) error,
) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.received == nil || o.head != wanted.Head {
		received, err := mailbox.Open(ctx, wanted, nil)
		if err != nil {
			return err
		}
		_ = o.close() // It was only read.
		o.head, o.received = wanted.Head, received
	}
	return read(o.received)
}

func (o *openMessage) close() error { return o.received.Close() }
