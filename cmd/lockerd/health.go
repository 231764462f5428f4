package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/lockerd"
)

// healthCommand serves as a container's health check, where there is no curl.
func healthCommand() *cobra.Command {
	config := lockerd.DefaultConfig()
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Exit 0 if the daemon on this machine is healthy, and 1 if not",
		Example: "  lockerd health --port 8001",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if net.ParseIP(config.Host).IsUnspecified() {
				config.Host = "127.0.0.1"
			}
			url := "http://" + net.JoinHostPort(config.Host, strconv.Itoa(config.Port)) + "/health"
			ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
			defer cancel()
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			if err != nil {
				return err
			}
			reply, err := new(http.Transport).RoundTrip(request)
			if err != nil {
				return cli.Finding(fmt.Errorf("no daemon answers at %s: %w", url, err))
			}
			defer reply.Body.Close()
			if reply.StatusCode != http.StatusOK {
				return cli.Finding(fmt.Errorf("%s answered %s; see the daemon's log", url, reply.Status))
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "ok")
			return err
		},
	}
	addressSettings(cmd.Flags(), &config)
	return cmd
}
