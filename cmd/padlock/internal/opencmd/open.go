// Package opencmd is 'padlock open'. It serves the viewer's pages on the user's own
// machine, where pads can be decrypted, and results compared with a checkout.
package opencmd

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

const headerTimeout = 10 * time.Second

type openRun struct {
	as        connect.Member
	port      uint16
	noBrowser bool
}

// Command returns 'padlock open'.
func Command() *cobra.Command {
	var r openRun
	cmd := &cobra.Command{
		Use:   "open [TASK | LINK | TASK_LINK RESULT_LINK]",
		Short: "See your tasks, or review one, in a browser",
		Long: `Serve a page from this machine until you press Ctrl-C. With no argument it is a live board of your tasks,
from which you can reply, request changes and cancel. Pads are verified and decrypted here.

In a checkout, a result's page shows review's checks and the diff of the real commits, which it takes into
a private ref. It runs nothing and merges nothing. The address holds a secret, so keep it to yourself.`,
		Example: `  padlock open
  padlock open fix
  padlock open "$LINK"`,
		Args: cli.Arguments(0, 2),
		RunE: r.run,
	}
	r.as.Bind(cmd)
	cmd.Flags().Uint16Var(&r.port, "port", 0, "listen on this `port` of 127.0.0.1 (default: any free one)")
	cmd.Flags().BoolVar(&r.noBrowser, "no-browser", false, "only print the address")
	return cmd
}

func (r *openRun) run(cmd *cobra.Command, args []string) error {
	// Listening comes first, so that a port in use does not cost a link its lease.
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", r.port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	defer listener.Close()
	s := newServer(listener.Addr().String())
	defer s.close()
	page, err := r.prepare(cmd, s, args)
	if err != nil {
		return err
	}
	address := s.address(page)
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), address); err != nil {
		return err
	}
	cli.Note(cmd, "open that address in a browser, and keep it to yourself; Ctrl-C stops serving it")
	if !r.noBrowser && terminal.Is(cmd.OutOrStdout()) {
		// The address is on the screen, so a machine with no browser needs no message.
		if folder, err := os.MkdirTemp("", "padlock-open-"); err == nil {
			defer os.RemoveAll(folder)
			go launchBrowser(folder, address)
		}
	}
	return serve(cmd.Context(), listener, s.handler())
}

// prepare gives the server what the arguments name, and returns the path of the first page.
func (r *openRun) prepare(cmd *cobra.Command, s *server, args []string) (page string, err error) {
	if connect.AreLinks(args) {
		s.links, err = r.readLinks(cmd, args)
		return "work/" + linksID, err
	}
	mailbox, err := r.as.Open(cmd)
	if err != nil {
		return "", err
	}
	s.tasks = newTasks(mailbox)
	if len(args) == 0 {
		_, err := s.tasks.board(cmd.Context(), "")
		return "board/", err
	}
	thread, err := mailbox.FindThread(cmd.Context(), args[0], "")
	if err != nil {
		return "", err
	}
	return "work/" + thread.Status.PadID, s.tasks.keep(thread)
}

// serve returns nil when ctx ends, which also ends every request.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	httpServer := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = httpServer.Close() })()
	if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// launchBrowser opens a private file that leads to the address. The address itself is never
// an argument, because the machine's other users can read those.
func launchBrowser(folder, address string) {
	file := filepath.Join(folder, "open.html")
	redirect := `<!doctype html><meta http-equiv="refresh" content="0; url=` + html.EscapeString(address) + `">`
	if os.WriteFile(file, []byte(redirect), 0o600) != nil {
		return
	}
	opener := "xdg-open"
	switch runtime.GOOS {
	case "darwin":
		opener = "open"
	case "windows":
		opener = "explorer"
	}
	_ = exec.Command(opener, file).Run()
}
