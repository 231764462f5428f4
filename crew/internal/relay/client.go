package relay

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/net/netutil"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
)

// maxConnections bounds what one agent can make its runner hold.
const maxConnections = 128

// Client is the runner's end of a channel.
type Client struct {
	session   *yamux.Session
	transport *http.Transport
}

// Connect takes over a container's standard input and output. handler serves the connections that the
// agent makes, and the context of each request ends with the channel.
func Connect(channel io.ReadWriteCloser, handler http.Handler) (*Client, error) {
	session, err := yamux.Client(channel, channelConfig())
	if err != nil {
		return nil, err
	}
	go func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		server := http.Server{
			Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx }, MaxHeaderBytes: 64 << 10,
			ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		}
		bounded := netutil.LimitListener(listener{session}, maxConnections)
		go server.Serve(bounded) //nolint:errcheck // It ends with the channel.
		<-session.CloseChan()
		server.Close()
	}()
	dial := func(context.Context, string, string) (net.Conn, error) { return wholeClose(session.Open()) }
	return &Client{session: session, transport: &http.Transport{
		DialContext: dial, MaxResponseHeaderBytes: 64 << 10, DisableCompression: true,
	}}, nil
}

// stream is a connection whose Close also ends the reads and writes that wait on it. The
// channel's own only tells the other side, and a container need not answer.
type stream struct{ net.Conn }

func wholeClose(opened net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return stream{opened}, nil
}

func (s stream) Close() error {
	go s.Conn.Close() // It waits for room in the channel.
	return s.SetDeadline(time.Now())
}

type listener struct{ *yamux.Session }

func (l listener) Accept() (net.Conn, error) { return wholeClose(l.Session.Accept()) }

// Close ends the channel, and with it the container's first process.
func (c *Client) Close() error { return c.session.Close() }

// ErrGone means that the container ended, or never started.
var ErrGone = errors.New("the container has gone")

func (c *Client) post(ctx context.Context, path string, query url.Values, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://relay"+path+"?"+query.Encode(), body)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %w", ErrGone, err))
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // Any part of it will do.
	return nil, fmt.Errorf("in the container: %s", bytes.TrimSpace(reason))
}

// send posts what write writes.
func (c *Client) send(ctx context.Context, path string, query url.Values, write func(io.Writer) error) error {
	body, written := io.Pipe()
	defer body.Close()
	go func() { written.CloseWithError(write(written)) }()
	return c.command(ctx, path, query, body)
}

func (c *Client) command(ctx context.Context, path string, query url.Values, body io.Reader) error {
	response, err := c.post(ctx, path, query, body)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Source says what the container's checkout is made from.
type Source struct {
	Repo git.Repo
	// Base arrives with no history. Tip is Base, or else Repo's HEAD, whose commits since Base arrive too.
	Base, Tip string
	// Branch names the checkout's branch, and Author the user of its commits.
	Branch, Author string
}

// CheckOut makes the container's checkout.
func (c *Client) CheckOut(ctx context.Context, from Source) error {
	query := url.Values{"commit": {from.Base}, "branch": {from.Branch}, "name": {from.Author}}
	err := c.send(ctx, "/base", query, func(out io.Writer) error {
		return code.WriteBase(ctx, from.Repo, from.Base, out)
	})
	if err != nil || from.Tip == from.Base {
		return err
	}
	return c.send(ctx, "/commits", url.Values{"commit": {from.Tip}},
		func(out io.Writer) error { return code.WriteCommits(ctx, from.Repo, from.Base, out) })
}

// PutFiles writes files, whose paths count from the container's home folder.
func (c *Client) PutFiles(ctx context.Context, files []handoff.Item) error {
	return c.send(ctx, "/files", nil, func(out io.Writer) error {
		archive := tar.NewWriter(out)
		for _, file := range files {
			header := tar.Header{Name: file.Path, Size: file.Size(), Mode: 0o644}
			if file.Executable {
				header.Mode = 0o755
			}
			if err := archive.WriteHeader(&header); err != nil {
				return err
			}
			if _, err := io.Copy(archive, file.Open()); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

// Run runs a command to its end. started is called once it runs.
func (c *Client) Run(ctx context.Context, process Process, output io.Writer, started func()) (exitCode int, err error) {
	body, err := json.Marshal(process)
	if err != nil {
		return 0, err
	}
	response, err := c.post(ctx, "/run", nil, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	started()
	if _, err := io.Copy(output, response.Body); err != nil {
		return 0, cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %w", ErrGone, err))
	}
	stated, err := strconv.ParseUint(response.Trailer.Get(headerExitCode), 10, 8)
	if err != nil {
		return 0, fmt.Errorf("%w before its command ended", ErrGone)
	}
	return int(stated), nil
}

// Stop tells the command to end, and soon after kills it.
func (c *Client) Stop(ctx context.Context) error { return c.command(ctx, "/stop", nil, nil) }

// Type sends keys to the command's terminal.
func (c *Client) Type(ctx context.Context, keys io.Reader) error {
	return c.command(ctx, "/type", nil, keys)
}

// Resize sets the size of the command's terminal.
func (c *Client) Resize(ctx context.Context, columns, rows int) error {
	return c.command(ctx, "/resize", nil, strings.NewReader(fmt.Sprintln(columns, rows)))
}

// Exported describes the work that was taken out of a container.
type Exported struct {
	// Empty says that there is no commit since the base.
	Empty bool
	// LeftOut is the container's word on work that its commits do not hold, such as another branch. It is "" for none.
	LeftOut string
}

// Export has the container commit what is uncommitted, and moves the HEAD of the source's
// repository to the container's. No file is written there, and the commits are checked as any stranger's are.
func (c *Client) Export(ctx context.Context, to Source, message string) (found Exported, _ error) {
	response, err := c.post(ctx, "/export", url.Values{
		"base": {to.Base}, "name": {to.Author}, "message": {message},
	}, nil)
	if err != nil {
		return found, err
	}
	defer response.Body.Close()
	tip := cmp.Or(response.Header.Get(headerCommit), to.Base)
	if !git.IsCommitID(tip) || len(tip) != len(to.Base) {
		return found, errors.New("the container names no commit")
	}
	found.Empty = tip == to.Base
	if found.LeftOut, err = url.QueryUnescape(response.Header.Get(headerLeft)); err != nil {
		return found, err
	}
	if !found.Empty {
		var bundle spool.Spool
		defer bundle.Close()
		if _, err := io.Copy(&bundle, io.LimitReader(response.Body, pad.LargestMaxPadBytes+1)); err != nil {
			return found, err
		} else if bundle.Size() > pad.LargestMaxPadBytes {
			return found, errors.New("the commits are larger than any pad")
		}
		if err := code.ImportBundle(ctx, to.Repo, io.NewSectionReader(&bundle, 0, bundle.Size()), tip,
			to.Base); err != nil {
			return found, err
		}
	}
	_, err = to.Repo.Output(ctx, "update-ref", "HEAD", tip)
	return found, err
}
