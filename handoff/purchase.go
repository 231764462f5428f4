package handoff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/pad"
)

// buy makes a pad that costs money. Signing and encrypting give other bytes on
// each run, so the first run's are saved, under a digest of what was asked for.
func (s Sender) buy(ctx context.Context, r request) (madePad, error) {
	transaction, _, _ := strings.Cut(strings.ToLower(r.Proof), ".")
	payment, err := s.State.LockPayment(digest(s.Client.URL(), transaction))
	if err != nil {
		return madePad{}, err
	}
	defer payment.Close()

	r.ID = s.purchaseID(r)
	if bought, err := s.State.Find(r.ID); err != nil {
		return madePad{}, err
	} else if bought != nil {
		return madePad{Pad: *bought, recovered: true}, nil
	}
	r, repeated, err := s.saveOrLoad(payment, r)
	if err != nil {
		return madePad{}, err
	}
	made, err := s.submit(ctx, r)
	switch {
	case err == nil:
		made.recovered = repeated
		settle(payment, made)
		return made, nil
	case client.ReasonOf(err) == pad.PaymentRedeemed:
		_ = payment.Forget(r.ID) // it can never succeed; a leftover only takes space
		return madePad{}, s.recoverEarlier(ctx, payment, err)
	case !repeated && !errors.Is(err, client.ErrOutcomeUnknown):
		_ = payment.Forget(r.ID)
		return madePad{}, err
	}
	return madePad{}, s.explainKept(ctx, err)
}

func (s Sender) purchaseID(r request) string {
	parts := []string{s.Client.URL(), strings.ToLower(r.Proof), fmt.Sprint(r.TTLSeconds, r.MaxBlocks, r.Once)}
	if r.draft == nil {
		return digest(parts...)
	}
	if r.Life != 0 {
		parts = append(parts, r.Life.String())
	}
	parts = append(parts, r.draft.chain.Head.String(), fmt.Sprint(s.Protection.Encrypts()))
	if signer := s.Protection.Signer; signer != nil {
		parts = append(parts, string(signer.PublicKey().Marshal()))
	}
	for _, recipient := range s.Protection.Recipients {
		parts = append(parts, fmt.Sprint(recipient))
	}
	return digest(parts...)
}

func digest(parts ...string) string {
	var hash pad.Hash
	for _, part := range parts {
		hash = hash.Next([]byte(part))
	}
	return hash.String()[:32]
}

// saveOrLoad returns the request to send, and whether an earlier run saved it.
func (s Sender) saveOrLoad(payment *state.Payment, r request) (_ request, repeated bool, _ error) {
	saved, err := loadRequest(payment, r.ID)
	if !errors.Is(err, fs.ErrNotExist) {
		saved.progress = r.progress
		return saved, true, err
	}
	if err := r.protect(s.Protection); err != nil {
		return r, false, err
	}
	r.IdempotencyKey = cmp.Or(r.IdempotencyKey, pad.NewIdempotencyKey())
	var archive io.Reader = strings.NewReader("")
	if r.draft != nil {
		archive, _ = pad.StreamArchive(pad.DepositRequest{BlockCount: len(r.contents.Frames)}, r.contents)
	}
	if err := payment.Save(r.Purchase, archive); err != nil {
		return r, false, fmt.Errorf("the paid request cannot be saved, so it was not sent: %w", err)
	}
	return r, false, nil
}

// loadRequest returns a request whose payloads can be read until the payment is closed.
func loadRequest(payment *state.Payment, id string) (request, error) {
	purchase, archive, err := payment.Load(id)
	if err != nil || archive.Size() == 0 {
		return request{Purchase: purchase}, err
	}
	contents, err := verifiedContents(archive)
	if err != nil {
		return request{}, fmt.Errorf("the saved request %s in the state folder is damaged: %w", id, err)
	}
	return request{Purchase: purchase, contents: contents}, nil
}

// settle drops a payment's saved requests once its pad is on record.
func settle(payment *state.Payment, made madePad) {
	if made.notKept != nil {
		return
	}
	ids, _ := payment.IDs() // a leftover only takes space
	for _, id := range ids {
		_ = payment.Forget(id)
	}
}

// recoverEarlier looks for the pad that a spent payment bought in a run with
// other content. The payment is spent, so no repeat can make a new one.
func (s Sender) recoverEarlier(ctx context.Context, payment *state.Payment, refusal error) error {
	ids, err := payment.IDs()
	if err != nil {
		return errors.Join(refusal, err)
	}
	for _, id := range ids {
		earlier, err := loadRequest(payment, id)
		if err != nil {
			continue
		}
		if made, err := s.submit(ctx, earlier); err == nil {
			settle(payment, made)
			return fmt.Errorf("%w: it bought pad %s in an earlier run, with other content or options. "+
				"That pad is now recovered: "+
				"'padlock tickets mint %[2]s' prints a link to it. A new pad needs a new payment", refusal, made.PadID)
		}
	}
	return refusal
}

// explainKept promises recovery only where the daemon can give it.
func (s Sender) explainKept(ctx context.Context, err error) error {
	if offered, askErr := s.Client.Offers(ctx, pad.FeatureIdempotency); askErr == nil && !offered {
		return err
	}
	return fmt.Errorf("%w. The request is saved: repeat it with the same proof to get the pad, and do not pay again",
		err)
}
