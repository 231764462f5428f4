package gate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/console"
	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/screen"
)

// RunOptions say how [Gate.Run] runs the hub.
type RunOptions struct {
	Mode string
	// Token makes the hub headless: it shows no screen, and takes answers that carry this secret.
	Token string
	// Console is a process that calls [Gate.ServeAttached]. The console runs apart, so that
	// the hub's process never holds a credential or a clear value. If it is nil, none is started.
	Console *exec.Cmd
	// Ready is called once a headless hub takes tickets.
	Ready func(Mode)
}

// Run runs the hub until ctx ends, its screen is closed or its console fails.
func (g Gate) Run(ctx context.Context, options RunOptions) error {
	h, err := g.openHub(options)
	if err != nil {
		return err
	}
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	group, ctx := errgroup.WithContext(ctx)
	// The hub outlasts the console, to take its last reports.
	hubCtx, stopHub := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return h.Serve(hubCtx) })
	waitForConsole, err := g.startConsole(ctx, options.Console)
	group.Go(func() error {
		defer quit()
		defer stopHub()
		if err != nil {
			return err
		}
		return waitForConsole()
	})
	if err == nil && options.Token != "" {
		options.Ready(h.State().Mode)
	} else if err == nil {
		group.Go(func() error {
			defer quit()
			return screen.Run(ctx, h)
		})
	}
	return group.Wait()
}

func (g Gate) openHub(options RunOptions) (*hub.Hub, error) {
	mode, err := profile.ParseMode(options.Mode)
	if err != nil {
		return nil, err
	}
	managed, err := g.Managed()
	if err != nil {
		return nil, err
	}
	return hub.Open(hub.Config{Dir: g.Dir, Mode: mode, Locked: managed.Mode == profile.Manual, Token: options.Token})
}

// startConsole starts child, unless the console's files are out of this user's reach. The
// function that it returns waits for ctx to end and the console to stop, or for it to fail.
func (g Gate) startConsole(ctx context.Context, child *exec.Cmd) (wait func() error, err error) {
	_, err = os.Stat(g.Dir.Path(folder.Console, "profiles"))
	if child == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return func() error { <-ctx.Done(); return nil }, nil
	}
	child.Env = append(child.Environ(), TokenVariable+"=")
	return console.Attach(ctx, child)
}

// ServeConsole runs the console until ctx ends. It calls ready once agents can connect.
func (g Gate) ServeConsole(ctx context.Context, ready func(socket string)) error {
	socket, err := agent.SocketIn(string(g.Dir))
	if err != nil {
		return err
	}
	c, err := console.Open(g.Store, socket)
	if err != nil {
		return err
	}
	ready(socket)
	return c.Serve(ctx)
}

// ServeAttached runs the console as the child of a hub, until its input ends.
func (g Gate) ServeAttached(ctx context.Context, input io.Reader, output io.Writer) error {
	socket, err := agent.SocketIn(string(g.Dir))
	if err != nil {
		return err
	}
	return console.ServeAttached(ctx, g.Store, socket, input, output)
}
