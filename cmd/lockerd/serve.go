package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/lockerd"
)

func serveCommand() *cobra.Command {
	config, logLevel := lockerd.DefaultConfig(), "info"
	cmd := &cobra.Command{
		Use:     "lockerd",
		Short:   "Keep hash-chained pads and serve them over HTTP",
		Example: "  lockerd\n  lockerd --port 8001 --db-path team.db --retention 90d",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Log, err = newLogger(logLevel); err != nil {
				return err
			}
			go tuneCollector(cmd.Context())
			running, err := lockerd.Start(cmd.Context(), config)
			if err != nil {
				return err
			}
			select {
			case <-cmd.Context().Done():
				config.Log.Info("stopping")
			case err = <-running.Failed:
			}
			return errors.Join(err, running.Close())
		},
	}
	daemonSettings(cmd.Flags(), &config)
	define(cmd.Flags(), cmd.Flags().StringVar, &logLevel, "log-level", "LOCKER_LOG_LEVEL",
		"debug, info, warn or error; debug adds each request's route and status, never its URL")
	return cmd
}

// newLogger writes text for a person at a terminal and JSON for anything else.
func newLogger(levelName string) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(levelName)); err != nil {
		return nil, fmt.Errorf("LOCKER_LOG_LEVEL must be debug, info, warn or error, not %q", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
}

const (
	// memoryLimit leaves room under 160 MB for the program's code and SQLite's caches.
	memoryLimit = 80 << 20
	// headroom is the garbage that may gather however much memory is in use.
	headroom = 16 << 20
)

// tuneCollector has the collector run rarely while the heap is small, and often when buffers
// fill it, until ctx ends. Thousands of waiting requests can need more than memoryLimit, and the
// limit then follows them, or the collector would never rest. An operator's GOGC or GOMEMLIMIT wins.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(400)
	inUse := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"}, {Name: "/memory/classes/metadata/other:bytes"},
	}
	for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
		metrics.Read(inUse)
		limit := int64(headroom)
		for _, sample := range inUse {
			limit += int64(sample.Value.Uint64())
		}
		debug.SetMemoryLimit(max(memoryLimit, limit))
	}
}
