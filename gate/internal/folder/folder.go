// Package folder lays out the gate's files, and keeps the keys with which its hub and console sign.
package folder

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/internal/durable"
)

// Dir is the gate's folder. Each of its four sub-folders can be given to a
// different set of processes: console, hub, link (to both) and agent (to the
// console and the agent).
type Dir string

// Role is a party with a key of its own.
type Role string

// The roles, each named as its sub-folder.
const (
	Console Role = "console"
	Hub     Role = "hub"
)

// Path is a file that only role needs.
func (d Dir) Path(role Role, name string) string { return filepath.Join(string(d), string(role), name) }

// HubSocket is where the hub listens.
func (d Dir) HubSocket() string { return filepath.Join(string(d), "link", "hub.sock") }

// AuditLog is the console's log.
func (d Dir) AuditLog() string { return d.Path(Console, "audit.jsonl") }

// Anchors is the hub's record of the heads that the log has had.
func (d Dir) Anchors() string { return d.Path(Hub, "anchors.jsonl") }

const ownKey, peerKey = "key.pem", "peer.pem"

// Keys are a role's own key and the pinned key of the other role.
type Keys struct {
	Own  ed25519.PrivateKey
	Peer ed25519.PublicKey
}

// Init makes whatever is missing of the folders and keys, and replaces nothing.
// It reports whether it made a key.
func (d Dir) Init() (created bool, err error) {
	for _, folder := range []string{"console/profiles", "console/secrets", "hub", "link", "agent"} {
		if err := os.MkdirAll(filepath.Join(string(d), folder), 0o700); err != nil {
			return false, err
		}
	}
	lock := flock.New(d.Path(Console, "init.lock"))
	if err := lock.Lock(); err != nil {
		return false, err
	}
	defer lock.Close()
	for role, peer := range map[Role]Role{Console: Hub, Hub: Console} {
		if _, err := os.Stat(d.Path(role, ownKey)); err == nil {
			continue
		}
		if err := d.makeKey(role, peer); err != nil {
			return false, err
		}
		created = true
	}
	return created, nil
}

func (d Dir) makeKey(role, peer Role) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	publicDER, publicErr := x509.MarshalPKIXPublicKey(public)
	privateDER, privateErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(publicErr, privateErr); err != nil {
		return err
	}
	// The private key goes last, since it marks the pair as made.
	if err := WritePEM(d.Path(peer, peerKey), "PUBLIC KEY", publicDER); err != nil {
		return err
	}
	return WritePEM(d.Path(role, ownKey), "PRIVATE KEY", privateDER)
}

// Keys reads the keys of role. The error wraps [fs.ErrNotExist] if it has none here.
func (d Dir) Keys(role Role) (Keys, error) {
	privateDER, privateErr := ReadPEM(d.Path(role, ownKey))
	if errors.Is(privateErr, fs.ErrNotExist) {
		return Keys{}, fmt.Errorf("no gate is set up in %s (%w); run 'padlock gate init'", d, fs.ErrNotExist)
	}
	publicDER, publicErr := ReadPEM(d.Path(role, peerKey))
	if err := errors.Join(privateErr, publicErr); err != nil {
		return Keys{}, err
	}
	private, _ := x509.ParsePKCS8PrivateKey(privateDER)
	public, _ := x509.ParsePKIXPublicKey(publicDER)
	own, _ := private.(ed25519.PrivateKey)
	peer, _ := public.(ed25519.PublicKey)
	if own == nil || peer == nil {
		return Keys{}, fmt.Errorf("the keys in %s are damaged; delete both %s files and run 'padlock gate init'",
			d.Path(role, ""), ownKey)
	}
	return Keys{own, peer}, nil
}

// ErrRunning means that another process holds a role.
var ErrRunning = errors.New("is already running")

// Claim makes this process the only one in role, until the lock is closed.
func (d Dir) Claim(role Role) (*flock.Flock, error) {
	lock := flock.New(d.Path(role, "run.lock"))
	held, err := lock.TryLock()
	if err == nil && !held {
		err = fmt.Errorf("a %s %w for %s; stop it first", role, ErrRunning, d)
	}
	return lock, err
}

// WritePEM replaces a file, atomically, with one that only its owner can read.
func WritePEM(path, label string, content []byte) error {
	return durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: label, Bytes: content}))
}

// ReadPEM reads what [WritePEM] wrote.
func ReadPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, fmt.Errorf("%s is damaged: it holds no PEM block", path)
	}
	return block.Bytes, nil
}
