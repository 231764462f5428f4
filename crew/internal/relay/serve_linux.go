package relay

import (
	"archive/tar"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/git"
)

// Serve is the life of a container's first process. It returns when the runner has gone.
func Serve() error {
	// It stops an agent by signalling every process that it can see, which only a container makes safe.
	if os.Getpid() != 1 {
		return desk.ErrOutside
	}
	// The agent has the same user, and could otherwise trace this process or open its channel.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1))
	session, err := yamux.Server(stdio{os.Stdin, os.Stdout}, channelConfig())
	if err != nil {
		return err
	}
	port, portErr := net.Listen("tcp", desk.Address)
	gate, gateErr := net.Listen("unix", GateSocket)
	if err := errors.Join(portErr, gateErr); err != nil {
		return err
	}
	go carry(port, session, "")
	go carry(gate, session, "GET "+GatePath+" HTTP/1.1\r\nHost: runner\r\n\r\n")
	routes, running := http.NewServeMux(), new(running)
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"/base": takeBase, "/commits": takeCommits, "/files": takeFiles, "/export": export,
		"/run": running.run, "/type": running.typeIn, "/resize": running.resize, "/stop": running.stop,
	} {
		routes.HandleFunc("POST "+pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	_ = http.Serve(session, routes) // It ends with the channel.
	return nil
}

type stdio struct {
	io.Reader
	io.WriteCloser
}

// carry passes each connection to the runner, after the opening words.
func carry(listener net.Listener, session *yamux.Session, opening string) {
	for {
		inside, err := listener.Accept()
		if errors.Is(err, syscall.EMFILE) {
			continue
		} else if err != nil {
			return
		}
		go func() {
			outside, err := session.Open()
			if err != nil {
				inside.Close()
				return
			}
			Splice(inside, outside, io.MultiReader(strings.NewReader(opening), inside))
		}()
	}
}

var checkout = git.Repo{Dir: Checkout, Config: []string{"checkout.workers=0"}}

// runAll stops at the first git command that fails.
func runAll(r *http.Request, commands ...[]string) error {
	for _, command := range commands {
		if _, err := checkout.Output(r.Context(), command...); err != nil {
			return err
		}
	}
	return nil
}

// takeBase makes the checkout from a pack of one commit.
func takeBase(_ http.ResponseWriter, r *http.Request) error {
	commit, branch := r.FormValue("commit"), r.FormValue("branch")
	if err := errors.Join(os.RemoveAll(Checkout), code.Init(r.Context(), Checkout, commit)); err != nil {
		return err
	}
	identity := "[user]\n\tname = " + r.FormValue("name") + "\n\temail = " + r.FormValue("name") + "@padlock.invalid\n"
	if err := errors.Join(os.WriteFile(Checkout+"/.git/shallow", []byte(commit+"\n"), 0o644),
		os.WriteFile(Home+"/.gitconfig", []byte(identity), 0o644)); err != nil {
		return err
	}
	if _, err := checkout.Stream(r.Context(), r.Body, nil, "index-pack", "--stdin"); err != nil {
		return err
	}
	return runAll(r, []string{"checkout", "--quiet", "-b", branch, commit, "--"})
}

// takeCommits moves the branch to the tip of a bundle.
func takeCommits(_ http.ResponseWriter, r *http.Request) error {
	const bundle = Home + "/commits.bundle"
	defer os.Remove(bundle)
	if err := writeFile(bundle, 0o644, r.Body); err != nil {
		return err
	}
	return runAll(r, []string{"bundle", "unbundle", bundle}, []string{
		"reset", "--quiet", "--hard", r.FormValue("commit"),
	})
}

// takeFiles unpacks a tar archive, which the runner has made, into the home folder.
func takeFiles(_ http.ResponseWriter, r *http.Request) error {
	for archive := tar.NewReader(r.Body); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := writeFile(path.Join(Home, path.Clean("/"+header.Name)), header.FileInfo().Mode(),
			archive); err != nil {
			return err
		}
	}
}

func writeFile(name string, mode os.FileMode, content io.Reader) error {
	if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
