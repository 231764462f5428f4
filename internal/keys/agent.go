package keys

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// agentTimeout leaves time to confirm a use, or to touch a security key.
const agentTimeout = time.Minute

// withAgent connects for one exchange, so a long-lived signer holds no socket.
func withAgent[T any](use func(agent.ExtendedAgent) (T, error)) (T, error) {
	var none T
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return none, errors.New("no ssh-agent is running (SSH_AUTH_SOCK is unset)")
	}
	connection, err := net.Dial("unix", socket)
	if err != nil {
		return none, fmt.Errorf("ssh-agent cannot be reached: %w", err)
	}
	defer connection.Close()
	if err := connection.SetDeadline(time.Now().Add(agentTimeout)); err != nil {
		return none, err
	}
	return use(agent.NewClient(connection))
}

// findInAgent returns the key with this fingerprint or, given none, the only key.
func findInAgent(fingerprint string) (ssh.Signer, error) {
	listed, err := withAgent(agent.ExtendedAgent.List)
	if err != nil {
		return nil, err
	}
	var matches []ssh.PublicKey
	for _, entry := range listed {
		key, err := ssh.ParsePublicKey(entry.Blob)
		if _, certified := key.(*ssh.Certificate); err == nil && !certified &&
			(fingerprint == "" || Fingerprint(key) == fingerprint) {
			matches = append(matches, key)
		}
	}
	switch len(matches) {
	case 0:
		return nil, errors.New("ssh-agent does not hold the key; load it with ssh-add")
	case 1:
		return agentSigner{matches[0]}, nil
	}
	return nil, fmt.Errorf("ssh-agent holds %d keys; name one by its .pub file or its fingerprint (ssh-add -l)",
		len(matches))
}

type agentSigner struct{ key ssh.PublicKey }

func (s agentSigner) PublicKey() ssh.PublicKey { return s.key }

func (s agentSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(random, data, "")
}

func (s agentSigner) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	var flags agent.SignatureFlags
	if algorithm == ssh.KeyAlgoRSASHA512 {
		flags = agent.SignatureFlagRsaSha512
	}
	return withAgent(func(a agent.ExtendedAgent) (*ssh.Signature, error) { return a.SignWithFlags(s.key, data, flags) })
}
