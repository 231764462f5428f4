package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/internal/durable"
)

const (
	purchasesFolder = "purchases"
	purchaseSuffix  = ".request"
)

// Purchase is a paid request, saved before it is sent so that it can be sent
// again byte for byte.
type Purchase struct {
	Version int `json:"v"`
	// ID is a digest of what the user asked for, the same on each run.
	ID             string `json:"id"`
	IdempotencyKey string `json:"idempotency_key"`
	Proof          string `json:"proof"`
	TTLSeconds     int64  `json:"ttl_seconds"`
	MaxBlocks      int    `json:"max_blocks,omitempty"` // of a create
	Once           bool   `json:"once,omitempty"`
	LinkKey        string `json:"link_key,omitempty"`
	TaskID         string `json:"task_id,omitempty"`
	Archive        []byte `json:"-"` // the blocks of a deposit; empty for a create
}

// Payment holds the unanswered requests that offered one payment. Only one
// process holds it at a time.
type Payment struct {
	dir  string
	lock *flock.Flock
}

// LockPayment waits for the payment with this id, which must be safe as a file name.
func (s *Store) LockPayment(id string) (*Payment, error) {
	dir, err := s.Folder(purchasesFolder, id)
	if err != nil {
		return nil, err
	}
	payment := &Payment{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	return payment, payment.lock.Lock()
}

// Close releases the payment.
func (p *Payment) Close() error { return p.lock.Close() }

// Save returns once the purchase would outlast a power cut.
func (p *Payment) Save(purchase Purchase) error {
	purchase.Version = version
	err := durable.Write(p.path(purchase.ID), func(file io.Writer) error {
		if err := json.NewEncoder(file).Encode(purchase); err != nil {
			return err
		}
		_, err := file.Write(purchase.Archive)
		return err
	})
	purchases := filepath.Dir(p.dir)
	return errors.Join(err, durable.SyncFolder(purchases), durable.SyncFolder(filepath.Dir(purchases)))
}

// IDs lists the saved purchases.
func (p *Payment) IDs() ([]string, error) {
	entries, err := os.ReadDir(p.dir)
	var ids []string
	for _, entry := range entries {
		if id, found := strings.CutSuffix(entry.Name(), purchaseSuffix); found {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Load reads a saved purchase. The error is [fs.ErrNotExist] if there is none.
func (p *Payment) Load(id string) (Purchase, error) {
	data, err := os.ReadFile(p.path(id))
	if err != nil {
		return Purchase{}, err
	}
	header, archive, _ := bytes.Cut(data, []byte("\n"))
	purchase := Purchase{Archive: archive}
	if json.Unmarshal(header, &purchase) != nil || purchase.Version != version {
		return Purchase{}, fmt.Errorf("%s is damaged or from a later Padlock; keep it, and upgrade", p.path(id))
	}
	return purchase, nil
}

// Forget deletes a saved purchase.
func (p *Payment) Forget(id string) error {
	if err := os.Remove(p.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Payment) path(id string) string { return filepath.Join(p.dir, id+purchaseSuffix) }
