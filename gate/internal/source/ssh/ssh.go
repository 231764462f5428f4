// Package ssh is the gate's source for commands on one host, whose key is pinned.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/internal/setting"
)

// Kind returns the kind "ssh".
func Kind() source.Kind {
	return source.Kind{
		Name:    "ssh",
		Summary: "Commands on one host",
		Example: "padlock gate add ssh web --host deploy@web.example.com --key gate_key --allow 'systemctl status *'",
		Ops:     []agent.Op{agent.SSHRun},
		New:     func() source.Source { return &settings{} },
	}
}

type settings struct {
	Host    string   `toml:"host" comment:"HOST:PORT"`
	User    string   `toml:"user"`
	HostKey string   `toml:"host_key" comment:"The pinned key of the host."`
	Allow   []string `toml:"allow" comment:"Reads. * is part of one argument, and a last ... is any more."`

	keyFile string
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Host, "host", "", "[USER@]HOST[:PORT]")
	flags.StringVar(&s.User, "user", "", "user to log in as")
	flags.Var(setting.Path(&s.keyFile), "key", "private key file, without a passphrase; the console keeps a copy")
	flags.StringVar(&s.HostKey, "host-key", "",
		"the host's public key or SHA256: fingerprint (default: the key that it shows now)")
	flags.StringArrayVar(&s.Allow, "allow", nil,
		"command that counts as a read, such as 'systemctl status *' (repeatable)")
}

func (s *settings) Probe(ctx context.Context) (findings source.Findings, err error) {
	if user, host, found := strings.Cut(s.Host, "@"); found {
		s.User, s.Host = cmp.Or(s.User, user), host
	}
	if s.Host == "" || s.User == "" || s.keyFile == "" {
		return findings, errors.New("give --host USER@HOST and --key FILE")
	}
	if _, _, err := net.SplitHostPort(s.Host); err != nil {
		s.Host = net.JoinHostPort(strings.Trim(s.Host, "[]"), "22")
	}
	key, err := os.ReadFile(s.keyFile)
	if err != nil {
		return findings, err
	}
	findings.Secret = strings.TrimPrefix(string(key), "\uFEFF")
	client, shown, err := s.connect(ctx, findings.Secret)
	if err != nil {
		return findings, err
	}
	defer client.Close()
	if s.HostKey == "" {
		findings.Notes = []string{
			"Pinned the host key " + ssh.FingerprintSHA256(shown) + ". Compare it with ssh-keygen -lf on the host.",
		}
	}
	s.HostKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(shown)))
	return findings, nil
}

func (s *settings) Check(secret string) (source.Target, error) {
	if _, _, err := net.SplitHostPort(s.Host); err != nil || s.User == "" {
		return source.Target{}, errors.New("host must be HOST:PORT, and user must be set")
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(s.HostKey)); err != nil {
		return source.Target{}, errors.New("host_key must be the host's public key, such as 'ssh-ed25519 AAAA…'")
	}
	for _, pattern := range s.Allow {
		if err := checkPattern(pattern); err != nil {
			return source.Target{}, err
		}
	}
	return source.Target{Label: s.User + "@" + s.Host, Credentials: []string{strings.TrimSpace(secret)}}, nil
}

// connect logs in, and returns the host's key. Only Probe gets here with no pin,
// or with a fingerprint. The connection closes when ctx ends.
func (s *settings) connect(ctx context.Context, privateKey string) (_ *ssh.Client, shown ssh.PublicKey, err error) {
	signer, err := ssh.ParsePrivateKey([]byte(privateKey))
	if err != nil {
		return nil, nil, fmt.Errorf("the key must be a private key without a passphrase; "+
			"make one for the gate with ssh-keygen -t ed25519 -N '': %w", err)
	}
	config := &ssh.ClientConfig{User: s.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	config.HostKeyAlgorithms = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512,
		ssh.KeyAlgoRSASHA256,
	}
	fingerprint := s.HostKey
	if pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(s.HostKey)); err == nil {
		fingerprint, config.HostKeyAlgorithms = ssh.FingerprintSHA256(pinned), []string{pinned.Type()}
		if pinned.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
		}
	}
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		shown = key
		if fingerprint != "" && ssh.FingerprintSHA256(key) != fingerprint {
			return fmt.Errorf("the host shows the key %s, not the pinned one; if it was really replaced, "+
				"add the profile again", ssh.FingerprintSHA256(key))
		}
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Host)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	session, channels, requests, err := ssh.NewClientConn(conn, s.Host, config)
	if err != nil {
		return nil, nil, fmt.Errorf("log in to %s as %s: %w", s.Host, s.User, cmp.Or(ctx.Err(), err))
	}
	return ssh.NewClient(session, channels, requests), shown, nil
}
