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
			tuneCollector(config.MaxPadBytes)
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

// ballast is never touched, so it takes no memory. It makes the collector run
// rarely while the heap is small, where a higher GOGC would swell a large one too.
var ballast []byte

// tuneCollector also makes the collector work hard when buffers fill.
func tuneCollector(maxPadBytes int64) {
	ballast = make([]byte, 20<<20)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(len(ballast)) + 144<<20 + 2*maxPadBytes)
	}
}
