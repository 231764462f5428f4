// Command padlock-edge is Caddy with its standard modules, the padlock_sample
// directive and a health command.
package main

import (
	"os"
	"runtime/debug"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/padlock-kit/padlock/edge"
)

// A proxy keeps little and discards much, so at Go's default it collects garbage
// many times a second. Caddy holds the heap under a container's memory limit.
const gcPercent = 400

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "health",
		Short: "Exits 0 if the edge on this host serves /health",
		Long:  "Asks 127.0.0.1 on $PADLOCK_PORT for /health, over HTTPS if $PADLOCK_DOMAIN is set.",
		Func:  health,
	})
	caddycmd.Main()
}
