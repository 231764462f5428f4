// Command bench measures the real programs over loopback, each against a floor
// that it measures in the same run. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
)

type bench struct {
	ctx                 context.Context
	length              time.Duration
	rounds, pads        int
	url, etcd, postgres string
	// root is the checkout, bin holds the programs, and dir is the current section's scratch folder.
	root, bin, dir string
	running        []*server
	table          table
}

type section struct {
	name string
	// remote sections need only HTTP, so they can aim at any daemon.
	remote bool
	run    func(*bench) error
}

var sections = []section{
	{"append", true, (*bench).appendRows}, {"handoff", true, (*bench).handoffRows}, {"read", true, (*bench).readRows},
	{"etcd", true, (*bench).etcdRows}, {"edge", false, (*bench).edgeRows}, {"commands", false, (*bench).commandRows},
	{"scale", false, (*bench).scaleRows}, {"growth", false, (*bench).growthRows}, {"flood", false, (*bench).floodRows},
	{"postgres", false, (*bench).postgresRows}, {"transfer", false, (*bench).transferRows},
	{"tasks", true, (*bench).taskRows}, {"waits", true, (*bench).waitRows}, {"backlog", true, (*bench).backlogRows},
	{"loop", false, (*bench).loopRows}, {"agent", false, (*bench).agentRows}, {"gate", false, (*bench).gateRows},
}

func main() {
	if address := os.Getenv(floorVariable); address != "" {
		panic(serveFloor(address))
	}
	debug.SetGCPercent(800) // the generator should take as little of the cores as it can
	var b bench
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	cmd := &cobra.Command{
		Use:       "bench [" + strings.Join(names, "|") + "]...",
		Short:     "Measure Padlock; run it from the top of the checkout",
		ValidArgs: names, Args: cobra.OnlyValidArgs,
	}
	cmd.Flags().DurationVar(&b.length, "time", 2*time.Second, "length of one measurement")
	cmd.Flags().IntVar(&b.rounds, "rounds", 3, "times to alternate floor and work; the median ratio is printed")
	cmd.Flags().IntVar(&b.pads, "pads", 1_000_000, "size of the large store")
	cmd.Flags().StringVar(&b.url, "url", "", "aim at this daemon, which keeps every pad written to it")
	cmd.Flags().StringVar(&b.etcd, "etcd", "", "aim at this etcd, and do not start one")
	cmd.Flags().StringVar(&b.postgres, "postgres", "", "run the daemon on this scratch PostgreSQL database")
	chart := cmd.Flags().String("chart", "", "also draw the results in this SVG file")
	cmd.RunE = func(cmd *cobra.Command, chosen []string) error {
		b.ctx, b.table.out = cmd.Context(), cmd.OutOrStdout()
		if err := b.run(chosen); err != nil || *chart == "" {
			return err
		}
		return os.WriteFile(*chart, b.table.chart(), 0o644)
	}
	os.Exit(cli.Run(cmd, cli.Describe))
}

func (b *bench) run(chosen []string) (err error) {
	if b.rounds < 1 || b.pads < 1 {
		return errors.New("--rounds and --pads must be at least 1")
	}
	if b.root, err = os.Getwd(); err != nil {
		return err
	}
	b.bin = filepath.Join(b.root, "bin")
	for _, s := range sections {
		if len(chosen) > 0 && !slices.Contains(chosen, s.name) || !s.remote && (b.url != "" || b.postgres != "") {
			continue
		}
		if err := b.runSection(s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (b *bench) build(packages ...string) error {
	cmd := exec.CommandContext(b.ctx, "go",
		append([]string{"build", "-ldflags=-s -w", "-o", b.bin + "/"}, packages...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
}

func (b *bench) runSection(s section) (err error) {
	if b.url == "" {
		if err := b.build("./cmd/lockerd"); err != nil {
			return err
		}
	}
	// Beside the checkout, since the temporary folder may be memory, where a sync is free.
	if err := os.MkdirAll(b.bin, 0o755); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp(b.bin, "bench-"); err != nil {
		return err
	}
	defer func() {
		for _, s := range slices.Backward(b.running) {
			s.stop()
		}
		b.running, err = nil, errors.Join(err, os.RemoveAll(b.dir))
	}()
	return s.run(b)
}
