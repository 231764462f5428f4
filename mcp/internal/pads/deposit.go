package pads

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
)

func (p *Toolset) depositTool() tool.Tool {
	return tool.Tool{
		Name: "locker_deposit",
		Description: "Hand over text in one step: stores an envelope and artifacts as a sealed pad. " +
			"Give the reader the whole link, for locker_receive; it holds the ticket and the head, computed here. " +
			"Large artifacts are split. For files on disk use locker_send, " +
			"which keeps their bytes out of your context.",
		Params: []tool.Param{
			wholeEnvelopeParam("Says what the task is, and whom it is from and for."),
			tool.Array("artifacts", "The texts to hand over. An object or array is stored as the JSON that you wrote.",
				tool.String("", "").Verbatim()).Default("[]"),
			ttlParam(), paymentParam(),
			tool.Boolean("once", "The link stops working some minutes after its first read. "+
				"Set this to false for a link that works until it is revoked.").Default("true"),
		},
		OpenWorld: true, Run: tool.Handle(p.deposit), OnInvalid: invalidDeposit,
	}
}

// sendingArguments are those that locker_deposit and locker_send share.
type sendingArguments struct {
	Envelope json.RawMessage `json:"envelope"`
	Once     bool            `json:"once"`
	Payment  string          `json:"payment_tx_hash"`
}

type depositArguments struct {
	sendingArguments
	Artifacts  []json.RawMessage `json:"artifacts"`
	TTLSeconds int64             `json:"ttl_seconds"`
}

// sentPad is what both tools say of a sealed pad. It holds no write key.
type sentPad struct {
	Status    pad.State `json:"status"`
	Link      string    `json:"link"`
	PadID     string    `json:"pad_id"`
	HeadHash  pad.Hash  `json:"head_hash"`
	SignedBy  string    `json:"signed_by,omitempty"`
	Encrypted bool      `json:"encrypted,omitempty"`
	Recovered bool      `json:"recovered,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
}

type depositResult struct {
	sentPad
	ReadTicket     string   `json:"read_ticket"`
	HeadSource     string   `json:"head_source"`
	ServerHeadHash pad.Hash `json:"server_head_hash"`
}

func (p *Toolset) deposit(ctx context.Context, args depositArguments) (depositResult, error) {
	envelope, err := wholeEnvelope(args.Envelope)
	if err != nil {
		return depositResult{}, invalidDeposit(tool.WithStatus(http.StatusBadRequest, err))
	}
	draft := handoff.Draft{Envelope: envelope, Items: make([]handoff.Item, len(args.Artifacts))}
	for i, artifact := range args.Artifacts {
		if draft.Items[i].Data, draft.Items[i].ContentType, err = payloadOf(artifact); err != nil {
			return depositResult{}, invalidDeposit(fmt.Errorf(`argument "artifacts" item %d %w`, i, err))
		}
	}
	// read_ticket has a lease, as in the Python package. A lasting link gets a ticket of its own.
	sent, err := p.sender.Send(ctx, draft, handoff.SendOptions{
		TTLSeconds: args.TTLSeconds, Once: true, PaymentProof: args.Payment,
	})
	if err != nil {
		return depositResult{}, failedDeposit(err)
	}
	// The client has checked that the daemon's head is this one.
	result := depositResult{
		sentPad: p.describe(sent), ReadTicket: sent.Link.Ticket, HeadSource: "locally_computed",
		ServerHeadHash: sent.Link.Head,
	}
	if warning := layoutWarning(draft.Items); warning != "" {
		result.Warnings = append(result.Warnings, warning)
	}
	if args.Once {
		return result, nil
	}
	if minted, err := p.client.Mint(ctx, sent.Link.PadID, sent.WriteKey, pad.ReadUnlimited); err == nil {
		sent.Link.Ticket = minted.Ticket
		result.Link = sent.Link.String()
	} else {
		result.Warnings = append(result.Warnings,
			"the pad is stored, but its link works only for one lease, because no lasting ticket could be made: "+
				err.Error())
	}
	return result, nil
}

// wholeEnvelope holds an envelope to the rules of locker_send, and keeps its bytes. It adds a budget of
// null if there is none, because a schema that every host accepts cannot offer "a number or null".
func wholeEnvelope(written json.RawMessage) ([]byte, error) {
	if len(written) > pad.MaxBlockBytes {
		return nil, fmt.Errorf("the envelope exceeds %d bytes; move long text into artifacts", pad.MaxBlockBytes)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(written, &fields) == nil && len(fields) > 0 && fields["budget_usd"] == nil {
		written = slices.Concat(written[:len(written)-1], []byte(`,"budget_usd":null}`))
	}
	if err := pad.CheckEnvelope(written); err != nil {
		return nil, fmt.Errorf("block 0 invalid envelope: %w", err)
	}
	_, err := handoff.Brief{Written: written}.Envelope()
	return written, err
}

// layoutWarning tells a caller who reads by block number if artifact n is not block n+1.
func layoutWarning(items []handoff.Item) string {
	const consequence = ", so the blocks are not the artifacts one for one, and an index follows them; " +
		"locker_receive returns each artifact whole"
	for i, item := range items {
		switch {
		case len(item.Data) == 0:
			return fmt.Sprintf("artifact %d is empty and has no block%s", i, consequence)
		case len(item.Data) > pad.MaxBlockBytes:
			return fmt.Sprintf("artifact %d is over %d bytes and was split%s", i, pad.MaxBlockBytes, consequence)
		}
	}
	const envelopeAndSignature = 2
	if len(items) > pad.MaxBlocks-envelopeAndSignature {
		return fmt.Sprintf("%d artifacts were packed together%s", len(items), consequence)
	}
	return ""
}

func (p *Toolset) describe(sent handoff.Sent) sentPad {
	described := sentPad{
		Status: pad.Sealed, Link: sent.Link.String(), PadID: sent.Link.PadID, HeadHash: sent.Link.Head,
		Encrypted: p.sender.Protection.Encrypts(), Recovered: sent.Recovered,
	}
	if signer := p.sender.Protection.Signer; signer != nil {
		described.SignedBy = keys.Fingerprint(signer.PublicKey())
	}
	if sent.NotKept != nil {
		described.Warnings = []string{sent.NotKept.Error()}
	}
	return described
}
