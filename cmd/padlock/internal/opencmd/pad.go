package opencmd

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// standing says whether a signing key is known to be that of the writer whom the envelope names.
type standing string

const (
	vouched    standing = "vouched"
	unknownKey standing = "unknown"
	changedKey standing = "changed" // Another key is pinned for the name.
)

// opened is a verified pad that a page reads.
type opened struct {
	*handoff.Received
	standing standing
	// content is all items as one run of bytes.
	content *io.SectionReader
}

func newOpened(received *handoff.Received, signer standing) *opened {
	parts := make([]*io.SectionReader, len(received.Items))
	for i, item := range received.Items {
		parts[i] = item.Open()
	}
	return &opened{Received: received, standing: signer, content: spool.Join(parts...)}
}

// outline is the Outline of the page's pad.js.
type outline struct {
	Envelope  string      `json:"envelope"`
	Items     []listed    `json:"items"`
	Signature *signature  `json:"signature"`
	Head      pad.Hash    `json:"head"`
	Chain     []block     `json:"chain"`
	Decrypted bool        `json:"decrypted"`
	Status    task.Status `json:"status,omitempty"`
}

type listed struct {
	Kind string `json:"kind"`
	Path string `json:"path,omitempty"`
	Size int64  `json:"size"`
}

type signature struct {
	Standing    standing  `json:"standing"`
	Fingerprint string    `json:"fingerprint"`
	Time        time.Time `json:"time"`
}

type block struct {
	Hash pad.Hash `json:"hash"`
	Size int      `json:"size"`
	Role string   `json:"role"`
}

func (s *server) requested(r *http.Request) (*opened, error) {
	at, err := placeOf(r)
	if err != nil {
		return nil, err
	}
	return s.open(r.Context(), at)
}

func (s *server) outline(r *http.Request) (any, error) {
	p, err := s.requested(r)
	if err != nil {
		return nil, err
	}
	result := outline{
		Envelope: string(p.RawEnvelope), Items: make([]listed, len(p.Items)), Head: p.Pad.Head(),
		Decrypted: p.Encrypted,
	}
	result.Status, _ = task.StatusOf(p.Received)
	if p.Signature != nil {
		result.Signature = &signature{p.standing, p.Signature.Fingerprint, p.Signature.SignedAt}
	}
	for i, item := range p.Items {
		result.Items[i] = listed{Kind: "text", Path: item.Path, Size: item.Size()}
		if item.Executable {
			result.Items[i].Kind = "exec"
		} else if item.IsFile() {
			result.Items[i].Kind = "file"
		}
	}
	frames, roles := handoff.Outline(p.Pad, p.Received)
	for i, frame := range frames {
		result.Chain = append(result.Chain, block{frame.Hash, frame.Size, roles[i]})
	}
	return result, nil
}

func (s *server) content(r *http.Request) (any, error) {
	p, err := s.requested(r)
	if err != nil {
		return nil, err
	}
	// Each request seeks, so each needs a reader of its own.
	return download{io.NewSectionReader(p.content, 0, p.content.Size())}, nil
}

func (s *server) markdown(r *http.Request) (any, error) {
	p, err := s.requested(r)
	if err != nil {
		return nil, err
	}
	position, err := strconv.Atoi(r.PathValue("item"))
	if err != nil || position < 0 || position >= len(p.Items) {
		return nil, errNotHere
	}
	source, err := p.Items[position].Bytes(maxMarkdownBytes)
	if err != nil {
		return nil, err
	}
	return parseMarkdown(source, !p.Items[position].IsFile())
}
