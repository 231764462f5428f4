package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/task/internal/checkout"
)

const versionTimeout = 10 * time.Second

// describeEnvironment hashes the manifest that the command is about to see. An
// unmodified one is read from the commit, so that line endings do not matter.
func describeEnvironment(
	ctx context.Context, repo checkout.Checkout, commit, named string, dirty []string,
) (Environment, error) {
	manifest, err := chooseManifest(ctx, repo, commit, named)
	if err != nil {
		return Environment{}, err
	}
	var environment Environment
	if manifest == "" {
		return environment, nil
	}
	content, err := repo.ReadFile(ctx, commit, manifest)
	if errors.Is(err, fs.ErrNotExist) {
		return Environment{},
			fmt.Errorf("the manifest %s is not in the commit, so no reviewer could check it; commit it first", manifest)
	}
	if err == nil && slices.Contains(dirty, manifest) {
		content, err = os.ReadFile(filepath.Join(repo.Root, manifest))
		if errors.Is(err, fs.ErrNotExist) {
			return environment, nil
		}
	}
	environment.DependencyManifest, environment.DependencyHash = &manifest, new(Digest(content))
	return environment, err
}

func chooseManifest(ctx context.Context, repo checkout.Checkout, commit, named string) (string, error) {
	if named == "" {
		return repo.FindManifest(ctx, commit, repo.Prefix)
	}
	manifest, inside := repo.PathOf(named)
	if !inside {
		return "", fmt.Errorf("the manifest %s is outside the repository; name a committed file", named)
	}
	return manifest, nil
}

// describeRuntime names the platform and, if it answers, the manifest's toolchain.
func describeRuntime(ctx context.Context, dir string, manifest *string) string {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	words := strings.Fields(checkout.VersionCommand(*cmp.Or(manifest, new(""))))
	if len(words) == 0 {
		return platform
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	out, err := cmd.Output()
	if err != nil {
		return platform
	}
	version, _, _ := strings.Cut(string(out), "\n")
	return fmt.Sprintf("%s; %s: %.200s", platform, words[0], strings.TrimSpace(version))
}
