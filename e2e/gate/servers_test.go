//go:build unix

package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/padlock-kit/padlock/internal/test/testserver"
)

func TestSSH(t *testing.T) {
	g := newGate(t)
	host, keyFile := testserver.SSH(t)
	key, err := os.ReadFile(keyFile)
	must(t, err)
	g.secrets = strings.Split(string(key), "\n")[2:4]
	notes, marker := filepath.Join(g.work, "notes"), filepath.Join(g.work, "marker")
	must(t, os.WriteFile(notes, []byte(email+" used "+apiKey+"\n"), 0o600))
	wantIn(t, g.ok("add", "ssh", "box", "--host", host, "--key", keyFile, "--allow", "cat "+notes), "SHA256:")
	g.start("run", "--headless")
	a := g.connect()
	run := func(argv ...string) args { return args{"profile": "box", "argv": argv} }

	a.approved("ssh_run", run("cat", notes))
	wantIn(t, a.call("done", "ssh_run", run("cat", notes)).String("text"), "⟦email:", "⟦secret:")
	wantIn(t, a.approved("ssh_run", run("cat", keyFile)).Text, "⟦secret:")
	ticket := a.ask("ssh_run", run("touch", marker))
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("the command did not wait")
	}
	g.ok("approve", ticket)
	a.collect("done", ticket).Expect(t, map[string]any{"facts.exit_code": 0})
	_, err = os.Stat(marker)
	must(t, err)
}

func TestRabbitMQ(t *testing.T) {
	g := newGate(t)
	const brokerPassword = "plain-planted-password"
	g.secrets = []string{brokerPassword}
	url, management := testserver.RabbitMQ(t, brokerPassword)
	conn, err := amqp.Dial(url)
	must(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	must(t, err)
	_, err = channel.QueueDeclare("orders", true, false, false, false, nil)
	must(t, err)
	g.ok("add", "mq", "bus", "--url", url, "--management", management)
	g.start("run", "--headless")
	a := g.connect()

	wantIn(t, a.approved("mq_queues", args{"profile": "bus"}).Text, "orders")
	body := "order for " + email + " with " + brokerPassword
	a.approved("mq_publish", args{"profile": "bus", "routing_key": "orders", "body": body})
	wantIn(t, a.call("done", "mq_peek", args{"profile": "bus", "queue": "orders"}).Text, "order for ⟦email:")
	eventually(t, "the message, unmasked and still queued", func() bool {
		message, _, err := channel.Get("orders", true)
		must(t, err)
		return string(message.Body) == body
	})
}

func TestBucket(t *testing.T) {
	g := newGate(t)
	const secretKey = "plain-planted-secret"
	g.secrets = []string{secretKey}
	endpoint := testserver.S3(t, "logs", secretKey, map[string]string{
		"web/01/app.log": "start\nERROR for " + email + " with " + secretKey + "\nretry\nERROR again\n",
	})
	g.ok("add", "bucket", "web", "--root", "s3://logs/web", "--endpoint", endpoint,
		"--access-key-id", "gate", "--secret-access-key", secretKey)
	g.start("run", "--headless")
	a := g.connect()

	wantIn(t, a.approved("file_list", args{"profile": "web", "line": 1}).Text, `"01","folder"`)
	wantIn(t, a.call("done", "file_read", args{"profile": "web", "path": "01/app.log"}).String("text"),
		"ERROR for ⟦email:", "⟦secret:")
	a.call("done", "file_search", args{"profile": "web", "pattern": "ERROR", "count": true}).
		Expect(t, map[string]any{"facts.matches": 2})
	first := a.call("done", "file_search", args{"profile": "web", "pattern": "ERROR", "limit": 1, "context": 1})
	wantIn(t, first.Text, "start", "retry")
	wantIn(t, a.call("done", "file_search",
		args{"profile": "web", "pattern": "ERROR", "from": first.String("facts.next_from")}).Text, "ERROR again")
}
