package crew

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/padlock-kit/padlock/crew/internal/engine"
	"github.com/padlock-kit/padlock/crew/internal/relay"
	gate "github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/shell"
)

// box is a container with its channel.
type box struct {
	*relay.Client
	container *engine.Container
}

// openBox returns at once. The first call on the box waits for the container to start.
func (r *runner) openBox(volume string, handler http.Handler) (*box, error) {
	container, err := r.engine.Start(volume)
	if err != nil {
		return nil, err
	}
	client, err := relay.Connect(container, handler)
	if err != nil {
		return nil, errors.Join(err, container.Close())
	}
	return &box{Client: client, container: container}, nil
}

// explain closes a box that has gone, and adds what its engine said to the error.
func (b *box) explain(err error) error {
	if !errors.Is(err, relay.ErrGone) {
		return err
	}
	b.Close()
	if complaints := b.container.Complaints(); complaints != "" {
		return fmt.Errorf("%w: %s", relay.ErrGone, complaints)
	}
	return fmt.Errorf("%w; it may have run out of memory, or been removed", relay.ErrGone)
}

const modelPath = "/model"

// proxyEnvironment sends a container's HTTP and HTTPS through the runner.
func proxyEnvironment() (env []string) {
	for name, value := range map[string]string{
		"HTTP_PROXY": "http://" + desk.Address, "HTTPS_PROXY": "http://" + desk.Address,
		"NO_PROXY": "127.0.0.1,localhost",
	} {
		env = append(env, name+"="+value, strings.ToLower(name)+"="+value)
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}

// withEgress serves requests for a proxy, and passes those for the runner itself to own.
func (a *agent) withEgress(own http.Handler) http.Handler {
	proxy := a.egress.Proxy(a.taken.ID(), a.askForEgress)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect || r.URL.IsAbs() && r.URL.Host != desk.Address {
			proxy.ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	})
}

// askForEgress asks a person once about each host. The agent has been refused already, and may try again.
func (a *agent) askForEgress(entry string) {
	if _, asked := a.askedHosts.LoadOrStore(entry, true); asked {
		return
	}
	yes, err := a.board.ask(a.ctx, a, AskEgress, "Let the crew's agents reach "+entry+"?")
	if err != nil {
		a.askedHosts.Delete(entry)
	} else if yes {
		if err := a.egress.Allow(entry); err != nil {
			a.logf("%s cannot be allowed: %v", entry, err)
		}
	}
}

// channel is all that an agent's container can reach.
func (a *agent) channel() http.Handler {
	own := http.NewServeMux()
	own.Handle(modelPath+"/", http.StripPrefix(modelPath, a.models.Handler(a.budget)))
	own.HandleFunc("POST "+desk.Path+"{tool}", a.serveDesk)
	own.HandleFunc("GET "+relay.GatePath, a.serveGate)
	return a.withEgress(own)
}

// serveGate joins a stream to the socket at which the gate hears agents. No decision can be made there.
func (a *agent) serveGate(w http.ResponseWriter, _ *http.Request) {
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer inside.Close()
	socket, err := gate.DefaultSocket()
	if err != nil || !a.settings.Gate {
		return
	}
	if console, err := net.Dial("unix", socket); err == nil {
		relay.Splice(inside, console, buffered)
	}
}

// runCheck runs a command on one commit in a fresh container, which has egress and nothing else.
func (a *agent) runCheck(ctx context.Context, dir, commit string, args []string, output io.Writer) (int, error) {
	fmt.Fprintf(a.screen, "\r\n[padlock] %s, at %.12s, in a fresh container\r\n", shell.Quote(args...), commit)
	checker, err := a.openBox("", a.withEgress(http.NotFoundHandler()))
	if err != nil {
		return 0, err
	}
	defer checker.Close()
	source := relay.Source{
		Repo: git.Repo{Dir: dir}, Base: commit, Tip: commit, Branch: "check", Author: a.mailbox.Name(),
	}
	if err := checker.CheckOut(ctx, source); err != nil {
		return 0, checker.explain(err)
	}
	limited, cancel := context.WithTimeout(ctx, a.settings.timeout())
	defer cancel()
	output = io.MultiWriter(output, withReturns{a.screen})
	exitCode, err := checker.Run(limited, relay.Process{Args: args, Env: proxyEnvironment()}, output, func() {})
	if err == nil || ctx.Err() != nil {
		return exitCode, err
	}
	// A check that hangs, or that takes its container down, has failed as one that is killed has.
	const killed = 137
	if limited.Err() != nil {
		err = fmt.Errorf("it ran for more than %s", a.settings.Timeout)
	}
	fmt.Fprintf(output, "\npadlock: the check was ended: %v\n", checker.explain(err))
	return killed, nil
}
