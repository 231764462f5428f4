package checkout

import (
	"context"
	"path"
)

// manifests lists the files that pin dependencies, lock files first, each with
// the command that prints its toolchain's version.
var manifests = [...]struct{ name, versionCommand string }{
	{"go.sum", "go version"},
	{"Cargo.lock", "rustc --version"},
	{"uv.lock", "python3 --version"},
	{"poetry.lock", "python3 --version"},
	{"Pipfile.lock", "python3 --version"},
	{"pnpm-lock.yaml", "node --version"},
	{"yarn.lock", "node --version"},
	{"package-lock.json", "node --version"},
	{"bun.lock", "bun --version"},
	{"Gemfile.lock", "ruby --version"},
	{"composer.lock", "php --version"},
	{"go.mod", "go version"},
	{"Cargo.toml", "rustc --version"},
	{"requirements.txt", "python3 --version"},
	{"pyproject.toml", "python3 --version"},
	{"package.json", "node --version"},
	{"pom.xml", "java --version"},
	{"build.gradle.kts", "java --version"},
	{"build.gradle", "java --version"},
}

// FindManifest returns the path of the commit's dependency manifest in folder
// or the nearest folder above it, or "" if there is none.
func (c Checkout) FindManifest(ctx context.Context, commit, folder string) (string, error) {
	var candidates []string
	for folder = path.Clean(folder); ; folder = path.Dir(folder) {
		for _, manifest := range manifests {
			candidates = append(candidates, path.Join(folder, manifest.name))
		}
		if folder == "." {
			break
		}
	}
	blobs, err := c.blobs(ctx, commit, candidates...)
	for _, candidate := range candidates {
		if blobs[candidate] != "" {
			return candidate, nil
		}
	}
	return "", err
}

// VersionCommand returns the words that ask a manifest's toolchain for its
// version, or "" for a file that is not a known manifest.
func VersionCommand(manifestPath string) string {
	for _, manifest := range manifests {
		if manifest.name == path.Base(manifestPath) {
			return manifest.versionCommand
		}
	}
	return ""
}
