// Package bucket is the gate's source for the objects under one prefix of an
// S3-compatible bucket, which the file tools read as files in folders.
//
// It signs with the one key that it was given. It reads no AWS settings of this
// machine and asks no metadata service for credentials.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/tree"
	"github.com/padlock-kit/padlock/internal/setting"
)

// Kind returns the kind "bucket".
func Kind() source.Kind {
	return source.Kind{
		Name:    "bucket",
		Summary: "The files or logs in an S3-compatible bucket",
		Example: "padlock gate add bucket logs --root s3://acme-logs/web --region eu-west-1 --access-key-id ID",
		Ops:     tree.Ops(),
		New:     func() source.Source { return &settings{Region: "us-east-1"} },
	}
}

type settings struct {
	Root     string `toml:"root" comment:"s3://BUCKET or s3://BUCKET/PREFIX. Nothing outside it is read."`
	Endpoint string `toml:"endpoint,omitempty" comment:"URL of the service, if it is not Amazon S3."`
	Region   string `toml:"region" comment:"The bucket's region."`

	keyID, secretKey, sessionToken string // the secret, one a line
	bucket, prefix                 string // set by Check; the prefix is blank or ends in a slash
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.Root, "root", "", "s3://BUCKET or s3://BUCKET/PREFIX: what agents may read")
	flags.StringVar(&s.Endpoint, "endpoint", "", "URL of the service, if it is not Amazon S3")
	flags.StringVar(&s.Region, "region", s.Region, "the bucket's region")
	flags.StringVar(&s.keyID, "access-key-id", "", "id of a key that may list and get the objects")
	flags.StringVar(&s.secretKey, "secret-access-key", "", "that key's secret")
	flags.StringVar(&s.sessionToken, "session-token", "", "that key's session token, if it is a temporary one")
	setting.BindEnv(flags, "access-key-id", "PADLOCK_GATE_ACCESS_KEY_ID")
	setting.BindEnv(flags, "secret-access-key", "PADLOCK_GATE_SECRET_ACCESS_KEY")
	setting.BindEnv(flags, "session-token", "PADLOCK_GATE_SESSION_TOKEN")
}

func (s *settings) Probe(ctx context.Context) (source.Findings, error) {
	findings := source.Findings{Secret: strings.TrimSpace(
		strings.TrimSpace(s.keyID) + "\n" + strings.TrimSpace(s.secretKey) + "\n" + strings.TrimSpace(s.sessionToken))}
	if s.keyID == "" || s.secretKey == "" {
		findings.Secret = ""
	}
	if _, err := s.Check(findings.Secret); err != nil {
		return findings, err
	}
	objects := s.connect()
	defer objects.Close()
	found, err := objects.holdsAny(ctx, s.prefix)
	if err != nil {
		return findings, fmt.Errorf("list %s: %w", s.Root, err)
	}
	if !found {
		findings.Notes = []string{s.Root + " holds no objects yet. A prefix is read as a whole folder's name."}
	}
	return findings, nil
}

func (s *settings) Check(secret string) (source.Target, error) {
	rest, isS3 := strings.CutPrefix(s.Root, "s3://")
	rest = strings.TrimSuffix(rest, "/")
	s.bucket, s.prefix, _ = strings.Cut(rest+"/", "/")
	if !isS3 || !fs.ValidPath(rest) || strings.ContainsAny(s.bucket, "@:?# ") || rest == "." {
		return source.Target{}, errors.New("root must be like s3://BUCKET or s3://BUCKET/PREFIX")
	}
	label := s.Root
	if s.Endpoint != "" {
		endpoint, err := url.Parse(s.Endpoint)
		if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
			endpoint.User != nil || strings.ContainsAny(s.Endpoint, "?#") {
			return source.Target{}, errors.New("endpoint must be like https://s3.example.com, with no password")
		}
		label += " at " + s.Endpoint
	}
	key := append(strings.Fields(secret), "")
	if len(key) != 3 && len(key) != 4 {
		return source.Target{}, errors.New("give a key with --access-key-id and --secret-access-key, " +
			"or set PADLOCK_GATE_ACCESS_KEY_ID and PADLOCK_GATE_SECRET_ACCESS_KEY")
	}
	s.keyID, s.secretKey, s.sessionToken = key[0], key[1], key[2]
	return source.Target{Label: label, Credentials: key[1 : len(key)-1]}, nil
}

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	return tree.Plan(env, request, func() (tree.Tree, error) { return s.connect(), nil })
}
