package state

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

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
	ID             string        `json:"id"`
	IdempotencyKey string        `json:"idempotency_key"`
	Proof          string        `json:"proof"`
	TTLSeconds     int64         `json:"ttl_seconds"`
	MaxBlocks      int           `json:"max_blocks,omitempty"` // of a create
	Once           bool          `json:"once,omitempty"`
	LinkKey        string        `json:"link_key,omitempty"`
	TaskID         string        `json:"task_id,omitempty"`
	Life           time.Duration `json:"life_ns,omitempty"`
}

// Payment holds the unanswered requests that offered one payment. Only one
// process holds it at a time.
type Payment struct {
	dir    string
	lock   *flock.Flock
	loaded []*os.File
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
func (p *Payment) Close() error {
	p.closeLoaded()
	return p.lock.Close()
}

func (p *Payment) closeLoaded() {
	for _, file := range p.loaded {
		_ = file.Close() // It was only read.
	}
	p.loaded = nil
}

// Save returns once the purchase would outlast a power cut. archive holds the blocks
// of a deposit, and is empty for a create.
func (p *Payment) Save(purchase Purchase, archive io.Reader) error {
	purchase.Version = version
	err := durable.Write(p.path(purchase.ID), func(file io.Writer) error {
		if err := json.NewEncoder(file).Encode(purchase); err != nil {
			return err
		}
		_, err := io.Copy(file, archive)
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

// Load reads a saved purchase. Its archive can be read until [Payment.Forget] or
// [Payment.Close]. The error is [fs.ErrNotExist] if there is no such purchase.
func (p *Payment) Load(id string) (purchase Purchase, archive *io.SectionReader, err error) {
	file, err := os.Open(p.path(id))
	if err != nil {
		return Purchase{}, nil, err
	}
	p.loaded = append(p.loaded, file)
	info, err := file.Stat()
	if err != nil {
		return Purchase{}, nil, err
	}
	header, err := bufio.NewReader(file).ReadBytes('\n')
	if err != nil || json.Unmarshal(header, &purchase) != nil || purchase.Version != version {
		return Purchase{}, nil, fmt.Errorf("%s is damaged or from a later Padlock; keep it, and upgrade", p.path(id))
	}
	return purchase, io.NewSectionReader(file, int64(len(header)), info.Size()-int64(len(header))), nil
}

// Forget deletes a saved purchase.
func (p *Payment) Forget(id string) error {
	p.closeLoaded() // Windows cannot remove a file while it is open.
	if err := os.Remove(p.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Payment) path(id string) string { return filepath.Join(p.dir, id+purchaseSuffix) }
