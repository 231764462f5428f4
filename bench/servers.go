package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// floorVariable makes this program the floor, on the address that it holds.
const floorVariable = "PADLOCK_BENCH_FLOOR"

// serveFloor is the least that a net/http server can do: read the body and answer {}.
func serveFloor(address string) error {
	reply := []byte("{}")
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the generator notices any failure
		_, _ = w.Write(reply)
	}))
}

// server is something to aim at. It has no process if the user named it by URL.
type server struct {
	url     string
	process *exec.Cmd
	// startUp is the time from the start of the process to its first 200.
	startUp time.Duration
}

func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err) // with no loopback there is nothing to measure
	}
	defer listener.Close()
	return listener.Addr().String()
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// command gives a program a home of its own and none of the caller's settings.
func (b *bench) command(program string, settings []string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(b.bin, program)
	}
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Dir, cmd.Env = b.dir, append([]string{"HOME=" + b.dir, "TMPDIR=" + b.dir}, settings...)
	return cmd
}

func (b *bench) serve(address string, cmd *exec.Cmd) (*server, error) {
	var log bytes.Buffer
	cmd.Stderr = &log
	s, began := &server{url: "http://" + address, process: cmd}, time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	b.running = append(b.running, s)
	for ; time.Since(began) < 20*time.Second; time.Sleep(200 * time.Microsecond) {
		if c, err := dial(s.url, time.Now().Add(5*time.Second)); err == nil {
			_, err = c.do(200, "GET /health", "", nil)
			if c.socket.Close(); err == nil {
				s.startUp = time.Since(began)
				return s, nil
			}
		}
	}
	s.stop()
	return nil, fmt.Errorf("%s did not become healthy: %s", cmd.Path, log.String())
}

// listen starts a server that does not speak HTTP, and waits until it accepts connections.
func (b *bench) listen(address string, cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	b.running = append(b.running, &server{process: cmd})
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(10 * time.Millisecond) {
		if socket, err := net.Dial("tcp", address); err == nil {
			return socket.Close()
		}
	}
	return fmt.Errorf("%s did not start", cmd.Path)
}

func (s *server) stop() {
	if s.process != nil && s.process.ProcessState == nil {
		_, _ = s.process.Process.Signal(syscall.SIGTERM), s.process.Wait() // its exit code means nothing here
	}
}

// peakMB is the most memory that the process has had resident, or 0 where /proc does not say.
func (s *server) peakMB() float64 {
	if s == nil || s.process == nil {
		return 0
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	figure, _, _ := strings.Cut(rest, "kB")
	kilobytes, _ := strconv.ParseFloat(strings.TrimSpace(figure), 64)
	return kilobytes * 1024 / 1e6
}

func (b *bench) startFloor() (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	address := freeAddress()
	return b.serve(address, b.command(self, []string{floorVariable + "=" + address}))
}

// startDaemon runs lockerd on a new store, unless the settings name one.
func (b *bench) startDaemon(settings ...string) (*server, error) {
	if b.url != "" {
		return &server{url: b.url}, nil
	}
	address := freeAddress()
	defaults := []string{
		"LOCKER_PORT=" + portOf(address), "LOCKER_DB_PATH=" + portOf(address) + ".db",
		"LOCKER_DATABASE_URL=" + b.postgres,
	}
	return b.serve(address, b.command("lockerd", append(defaults, settings...)))
}

func (b *bench) startEdge(topology string, upstream *server) (*server, error) {
	address := freeAddress()
	return b.serve(address, b.command("padlock-edge", []string{
		"PADLOCK_TOPOLOGY=" + topology, "PADLOCK_PORT=" + portOf(address),
		"PADLOCK_SITE_ADDRESS=:" + portOf(freeAddress()),
		"PADLOCK_UPSTREAMS=" + strings.TrimPrefix(upstream.url, "http://"),
	}, "run", "--config", filepath.Join(b.root, "Caddyfile")))
}

// startResponder runs Caddy with nothing but its own respond directive.
func (b *bench) startResponder() (*server, error) {
	address := freeAddress()
	cmd := b.command("padlock-edge", nil, "run", "--adapter", "caddyfile", "--config", "-")
	cmd.Stdin = strings.NewReader("{\n\tadmin off\n\tpersist_config off\n}\n\n:" + portOf(address) +
		" {\n\tbind 127.0.0.1\n\trespond \"{}\"\n}\n")
	return b.serve(address, cmd)
}

// startEtcd returns nil if etcd is neither named nor installed.
func (b *bench) startEtcd() (*server, error) {
	if b.etcd != "" {
		return &server{url: b.etcd}, nil
	}
	program, err := exec.LookPath("etcd")
	if err != nil {
		return nil, nil //nolint:nilerr // the caller reports the omission
	}
	address, peer := freeAddress(), "http://"+freeAddress()
	return b.serve(address,
		b.command(program, nil, "--data-dir", "etcd"+portOf(address), "--logger", "zap", "--log-level", "error",
			"--listen-client-urls", "http://"+address, "--advertise-client-urls", "http://"+address,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
}
