//go:build compose

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testmember"
	"github.com/padlock-kit/padlock/pad"
)

func TestStackDeliversTasks(t *testing.T) {
	t.Parallel()
	p, edge := upSelfHosted(t)
	edge.checkTeam(t)

	t.Run("a refusal gives the command that invites", func(t *testing.T) {
		p.set(t, "LOCKER_CREATE_TOKEN="+pad.NewSecret())
		p.up(t)
		edge.awaitHealth(t)
		newcomer := testmember.New(t, edge.url)
		_, refusal := newcomer.Padlock(2, "join", "newcomer")
		command := regexp.MustCompile(`'docker compose (.*?) NAME'`).FindStringSubmatch(refusal)
		if command == nil {
			t.Fatal(refusal)
		}
		newcomer.Padlock(0, "join", strings.TrimSpace(p.run(t, append(strings.Fields(command[1]), "newcomer")...)))
	})
}

func TestStackClusterDeliversTasks(t *testing.T) {
	t.Parallel()
	_, edge := upCluster(t)
	edge.checkTeam(t)
}
