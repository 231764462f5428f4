package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/lockerd"
)

func serveCommand() *cobra.Command {
	config, logLevel := lockerd.DefaultConfig(), "info"
	cmd := &cobra.Command{
		Use:   "lockerd",
		Short: "Keep hash-chained pads and serve them over HTTP",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Log, err = newLogger(logLevel); err != nil {
				return err
			}
			tuneCollector()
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
		"debug (each request), info, warn or error")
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

// memoryLimit leaves room under 160 MB for the program's code and SQLite's caches.
const memoryLimit = 80 << 20

// tuneCollector has the collector run rarely while the heap is small, and often when buffers
// fill it. The operator's own GOGC or GOMEMLIMIT wins.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(memoryLimit)
	}
}
