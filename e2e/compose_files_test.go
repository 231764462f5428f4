//go:build compose

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

type composeModel struct {
	Services map[string]struct {
		Image       string
		Build       *struct{ Target string }
		Environment map[string]string
	}
}

// A stack in deploy/ that missed the top .env would ignore a private port or a create token, and say nothing.
func TestStackFilesReadTheTopEnvFileAndBuildEachImageOnce(t *testing.T) {
	t.Parallel()
	clone := t.TempDir()
	must(t, exec.Command("cp", "-RL", filepath.Join(testbin.Root(), "deploy"),
		filepath.Join(testbin.Root(), "docker-compose.yml"), clone).Run())
	must(t, os.WriteFile(filepath.Join(clone, ".env"), []byte("PADLOCK_TAG=mine\nPOSTGRES_PASSWORD=x\n"), 0o600))
	for _, file := range []string{"docker-compose.yml", "deploy/cluster.yml", "deploy/sample.yml", "deploy/gate.yml"} {
		cmd := exec.Command("docker", "compose", "--file", file, "--profile", "*", "config", "--format", "json")
		cmd.Dir, cmd.Env = clone, slices.DeleteFunc(os.Environ(), ourSettings.MatchString)
		text, err := cmd.Output()
		must(t, err)
		services, builders := decode[composeModel](t, string(text)).Services, map[string]int{}
		for _, service := range services {
			if service.Build != nil {
				builders[service.Image]++
			}
		}
		for name, service := range services {
			if name == "postgres" {
				if service.Environment["PGDATA"] != "/var/lib/postgresql/data" {
					t.Errorf("%s: the database's folder depends on the image's version", file)
				}
			} else if matched, _ := filepath.Match("padlock-*:mine", service.Image); !matched ||
				builders[service.Image] != 1 {
				t.Errorf("%s: %s uses %s, which %d services build", file, name, service.Image, builders[service.Image])
			}
		}
	}
}
