package pay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/internal/durable"
)

const (
	journalVersion = 1
	journalFile    = "proofs.jsonl"
)

// Status is how far a transfer is known to have got.
type Status string

// The statuses of a [Transfer].
const (
	Unfinished Status = "unfinished" // it may have been sent, and its proof has not been printed
	SetAside   Status = "set aside"  // as Unfinished, but the user chose to pay afresh
	Paid       Status = "paid"
	Failed     Status = "failed" // it reverted or was replaced, so no USDC moved
)

// Transfer is a signed payment with its proof.
type Transfer struct {
	Version int `json:"v"`
	Bill
	Payer     common.Address `json:"payer"`
	TxHash    common.Hash    `json:"tx_hash"`
	Proof     string         `json:"proof"`
	Status    Status         `json:"status"`
	CreatedAt int64          `json:"created_at"`
	// Raw is the transaction. Sending it again cannot pay twice.
	Raw hexutil.Bytes `json:"raw,omitempty"`
}

// Journal is the folder in which transfers are kept. Its file only grows.
type Journal struct{ Dir string }

// Lock makes the folder and keeps other payers out of it, since two at once
// would sign the same transaction and get one proof between them.
func (j Journal) Lock() (unlock func() error, err error) {
	if err := os.MkdirAll(j.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrNoJournal, err)
	}
	lock := flock.New(filepath.Join(j.Dir, journalFile+".lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = errors.New("another payment is under way; let it finish first")
	}
	return lock.Close, err
}

// Save records the transfer's present state, and syncs it.
func (j Journal) Save(transfer Transfer) error {
	transfer.Version = journalVersion
	return j.log().AppendSynced(transfer)
}

func (j Journal) log() durable.Log[Transfer] {
	return durable.Log[Transfer]{Path: filepath.Join(j.Dir, journalFile)}
}

// Transfers returns the last state of each transfer, oldest first.
func (j Journal) Transfers() ([]Transfer, error) {
	records, err := j.log().Records()
	if err != nil {
		return nil, err
	}
	transfers, places := []Transfer{}, map[common.Hash]int{}
	for _, transfer := range records {
		if transfer.Version != journalVersion {
			return nil, fmt.Errorf("%s has a record that this release cannot read; upgrade Padlock", j.log().Path)
		}
		if place, seen := places[transfer.TxHash]; seen {
			transfers[place] = transfer
		} else {
			places[transfer.TxHash], transfers = len(transfers), append(transfers, transfer)
		}
	}
	return transfers, nil
}

// Unfinished returns the payer's oldest unfinished transfer to the bill's
// recipient, or nil.
func (j Journal) Unfinished(payer common.Address, bill Bill) (*Transfer, error) {
	transfers, err := j.Transfers()
	i := slices.IndexFunc(transfers, func(t Transfer) bool {
		return t.Status == Unfinished && t.Payer == payer && t.Network == bill.Network && t.Recipient == bill.Recipient
	})
	if i < 0 {
		return nil, err
	}
	return &transfers[i], nil
}
