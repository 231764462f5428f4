package pads

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
)

func (p *Toolset) createTool() tool.Tool {
	return tool.Tool{
		Name: "locker_create",
		Description: "Create an open pad, to fill block by block with locker_append and close with locker_seal. " +
			"Returns pad_id, write_key (keep it to yourself) and a read_ticket that works for one lease. " +
			"To hand over finished work, locker_send or locker_deposit does all of this in one step.",
		Params: []tool.Param{
			ttlParam(),
			tool.Integer("max_blocks", "The most blocks that the pad takes, envelope included.").
				Range(1, pad.MaxBlocks).RefusedWith(http.StatusUnprocessableEntity).Default("32"),
			paymentParam(),
		},
		OpenWorld: true, Run: tool.Handle(p.create),
	}
}

type createArguments struct {
	TTLSeconds int64  `json:"ttl_seconds"`
	MaxBlocks  int    `json:"max_blocks"`
	Payment    string `json:"payment_tx_hash"`
}

func (p *Toolset) create(ctx context.Context, args createArguments) (pad.Created, error) {
	if err := p.refuseUnprotected(); err != nil {
		return pad.Created{}, err
	}
	return tool.Reported(p.sender.Create(ctx, client.CreateOptions{
		TTLSeconds: args.TTLSeconds, MaxBlocks: args.MaxBlocks, PaymentProof: args.Payment,
	}))
}

// refuseUnprotected keeps single blocks from going out plain or unsigned when
// the user has asked for more: only a whole handoff can be signed or encrypted.
func (p *Toolset) refuseUnprotected() error {
	if p.sender.Protection.Signer == nil && !p.sender.Protection.Encrypts() {
		return nil
	}
	return tool.Problem{
		Kind: tool.KindRefusedBySettings,
		Detail: "this server is set to sign or encrypt what it writes, which cannot be done block by block; " +
			"use locker_deposit or locker_send",
	}.Err()
}

func (p *Toolset) appendTool() tool.Tool {
	return tool.Tool{
		Name: "locker_append",
		Description: "Append one block of at most 65536 bytes to an open pad. The first block must be the envelope: " +
			`a JSON object with schema "locker.handoff.v1", task_id, from_agent, to_agent, constraints (strings), ` +
			"artifacts (objects) and budget_usd (a number or null).",
		Params: []tool.Param{
			padIDParam(), writeKeyParam(),
			tool.String("payload", "The block's text, stored byte for byte. "+
				"An object or array is stored as the JSON that you wrote.").Verbatim().Required(),
			tool.String("content_type", "A label, outside the hash.").Default(`"` + pad.DefaultContentType + `"`),
			tool.String("after_hash", "The curr_hash of the previous block, or 64 zeros for the first. With it, "+
				"repeating this call cannot store the block twice."),
		},
		OpenWorld: true, Ordered: true, Run: tool.Handle(p.append),
	}
}

type appendArguments struct {
	PadID       string          `json:"pad_id"`
	WriteKey    string          `json:"write_key"`
	Payload     json.RawMessage `json:"payload"`
	ContentType string          `json:"content_type"`
	After       *pad.Hash       `json:"after_hash"`
}

func (p *Toolset) append(ctx context.Context, args appendArguments) (pad.Appended, error) {
	if err := p.refuseUnprotected(); err != nil {
		return pad.Appended{}, err
	}
	payload, _, err := payloadOf(args.Payload)
	if err == nil {
		err = checkBlockSize(payload)
	}
	if err != nil {
		return pad.Appended{}, tool.InvalidArguments(fmt.Errorf(`argument "payload" %w`, err))
	}
	return tool.Reported(p.client.Append(ctx, args.PadID, args.WriteKey,
		pad.Block{Payload: payload, ContentType: args.ContentType}, args.After))
}

func checkBlockSize(payload []byte) error {
	switch {
	case len(payload) == 0:
		return tool.WithStatus(http.StatusBadRequest, errors.New("is empty"))
	case len(payload) > pad.MaxBlockBytes:
		return tool.WithStatus(http.StatusRequestEntityTooLarge,
			fmt.Errorf("exceeds %d bytes; split it, or use locker_deposit", pad.MaxBlockBytes))
	}
	return nil
}

// payloadOf returns a string's text, or the caller's own JSON for an object or array.
func payloadOf(value json.RawMessage) (payload []byte, contentType string, err error) {
	switch tool.KindOf(value) {
	case '"':
		payload, err = tool.Unquote(value)
		return payload, "text/plain", err
	case '{', '[':
		return value, "application/json", nil
	}
	return nil, "", errors.New("must be a string, an object or an array")
}

func (p *Toolset) sealTool() tool.Tool {
	return tool.Tool{
		Name: "locker_seal",
		Description: "Seal a pad, so that no block can follow. Returns the daemon's head_hash; " +
			"pass it to the reader with pad_id and the ticket.",
		Params:    []tool.Param{padIDParam(), writeKeyParam()},
		OpenWorld: true, Ordered: true, Run: tool.Handle(p.seal),
	}
}

type sealArguments struct {
	PadID    string `json:"pad_id"`
	WriteKey string `json:"write_key"`
}

func (p *Toolset) seal(ctx context.Context, args sealArguments) (pad.Seal, error) {
	return tool.Reported(p.client.Seal(ctx, args.PadID, args.WriteKey, nil))
}
