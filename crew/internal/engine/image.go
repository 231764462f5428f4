package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/crew/internal/relay"
)

// PrepareImage returns the name of an image that is the user's with the relay added. program is a
// padlock that was built for Linux. The image is made once for each pair of them.
func PrepareImage(ctx context.Context, image, program string) (string, error) {
	described, err := docker(ctx, nil, "image", "inspect", "--format", "{{.Id}} {{.Os}}/{{.Architecture}}", "--", image)
	if err != nil {
		return "", fmt.Errorf("the engine has no image %q; build it or pull it first (%w)", image, err)
	}
	id, platform, _ := strings.Cut(described, " ")
	content, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	wrongBuild := fmt.Sprintf("the relay must be a padlock that runs in the image, built with CGO_ENABLED=0 for %s; "+
		"name one as the crew's relay", platform)
	if !bytes.HasPrefix(content, []byte("\x7fELF")) {
		return "", fmt.Errorf("%s is no Linux program: %s", program, wrongBuild)
	}
	tag := fmt.Sprintf("padlock-crew:%.6x-%.6x", sha256.Sum256([]byte(id)), sha256.Sum256(content))
	if _, err := docker(ctx, nil, "image", "inspect", "--format", "{{.Id}}", tag); err == nil {
		return tag, nil
	}
	made, err := addRelay(ctx, id, content)
	if err != nil {
		return "", err
	}
	try := func(args ...string) error {
		_, err := docker(ctx, nil, append([]string{
			"run", "--rm", "--network", "none", "--user", userAndGroup, "--entrypoint",
		},
			args...)...)
		return err
	}
	if err = try("sh", made, "-c", "git --version && "+relay.Program+" --version"); err == nil {
		_, err = docker(ctx, nil, "tag", made, tag)
		return tag, err
	}
	if gitErr := try("sh", made, "-c", "git --version"); gitErr != nil {
		err = fmt.Errorf("the image %q needs sh and git, and the user %s must be able to run them (%w)",
			image, user, gitErr)
	} else {
		err = fmt.Errorf("%s does not run in the image: %s (%w)", program, wrongBuild, err)
	}
	_, _ = docker(ctx, nil, "rmi", made) // A leftover has no name, and pruning removes it.
	return "", err
}

// addRelay returns the id of a new image.
func addRelay(ctx context.Context, image string, program []byte) (string, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	var err error
	for _, folder := range []tar.Header{
		{Name: "/tmp", Mode: 0o1777}, {Name: relay.Root, Mode: 0o755}, {Name: relay.BinDir, Mode: 0o755},
		{Name: relay.Home, Mode: 0o777}, {Name: relay.WorkDir, Mode: 0o777},
	} {
		folder.Name, folder.Typeflag = folder.Name[1:]+"/", tar.TypeDir
		err = errors.Join(err, archive.WriteHeader(&folder))
	}
	err = errors.Join(err, archive.WriteHeader(&tar.Header{
		Name: relay.Program[1:], Mode: 0o755, Size: int64(len(program)),
	}))
	_, writeErr := archive.Write(program)
	if err := errors.Join(err, writeErr, archive.Close()); err != nil {
		return "", err
	}
	container, err := docker(ctx, nil,
		slices.Concat([]string{"create"}, noProxy(), []string{"--entrypoint", relay.Program, image})...)
	if err != nil {
		return "", err
	}
	defer docker(context.WithoutCancel(ctx), nil, "rm", "--volumes", container) //nolint:errcheck // It never ran.
	if _, err := docker(ctx, &files, "cp", "-", container+":/"); err != nil {
		return "", err
	}
	return docker(ctx, nil, "commit", container)
}
