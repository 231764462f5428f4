//go:build unix

package mq

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/internal/testbin"
)

const password = "plain-words-only"

// startBroker runs a scratch RabbitMQ with a port mapper of its own, all on loopback.
func startBroker(t *testing.T) (url, management string) {
	const server = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	if _, err := os.Stat(server); err != nil {
		testbin.Missing(t, "rabbitmq-server")
	}
	dir, port, api, mapper := t.TempDir(), sourcetest.FreePort(t), sourcetest.FreePort(t), sourcetest.FreePort(t)
	config := fmt.Sprintf("listeners.tcp.1 = 127.0.0.1:%s\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = %s\n"+
		"distribution.listener.interface = 127.0.0.1\ndefault_user = gate\ndefault_pass = %s\n", port, api, password)
	if err := errors.Join(os.WriteFile(dir+"/rabbitmq.conf", []byte(config), 0o600), os.WriteFile(dir+"/plugins", []byte("[rabbitmq_management]."), 0o600)); err != nil {
		t.Fatal(err)
	}
	sourcetest.Serve(t, exec.Command("epmd", "-address", "127.0.0.1", "-port", mapper), mapper)
	broker := exec.Command(server)
	broker.Env = append(os.Environ(), "HOME="+dir, "ERL_EPMD_PORT="+mapper, "RABBITMQ_NODENAME=scratch@localhost",
		"RABBITMQ_DIST_PORT="+sourcetest.FreePort(t), "RABBITMQ_CONFIG_FILE="+dir+"/rabbitmq.conf", "RABBITMQ_CONF_ENV_FILE="+dir+"/none",
		"RABBITMQ_ENABLED_PLUGINS_FILE="+dir+"/plugins", "RABBITMQ_MNESIA_BASE="+dir, "RABBITMQ_LOG_BASE="+dir,
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none")
	sourcetest.Serve(t, broker, port, api)
	return "amqp://gate:" + password + "@127.0.0.1:" + port + "/", "http://127.0.0.1:" + api
}

func TestBroker(t *testing.T) {
	url, management := startBroker(t)
	broker := sourcetest.Add(t, Kind(), "--url", url, "--management", management)
	err := broker.Source.(*settings).withChannel(t.Context(), func(channel *amqp.Channel) error {
		_, classic := channel.QueueDeclare("jobs", true, false, false, false, nil)
		_, quorum := channel.QueueDeclare("votes", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
		return errors.Join(classic, quorum)
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, body := range []string{"first for ada@example.com", "second " + password} {
		if broker.Do(agent.Request{Op: agent.MQPublish, RoutingKey: "jobs", Body: body}).Has(t, `"published":true`).ByRule() {
			t.Error("publishing was approved by rule")
		}
	}
	broker.Do(agent.Request{Op: agent.MQPublish, RoutingKey: "nowhere"}).Has(t, "no queue took")
	broker.Do(agent.Request{Op: agent.MQPublish, Exchange: "missing"}).Has(t, "NOT_FOUND")
	broker.Do(agent.Request{Op: agent.MQQueues}).Has(t, `[["jobs",2,0],["votes",0,0]]`)

	if !broker.Do(agent.Request{Op: agent.MQPeek, Queue: "jobs", Limit: 1}).Has(t, "first for ⟦email:").Lacks(t, "second").ByRule() {
		t.Error("a peek at a classic queue was asked")
	}
	broker.Do(agent.Request{Op: agent.MQPeek, Queue: "jobs"}).Has(t, `true,null,"first`, "second ⟦secret:")
	broker.Do(agent.Request{Op: agent.MQPeek, Queue: "missing"}).Has(t, "no queue")
	if broker.Do(agent.Request{Op: agent.MQPeek, Queue: "votes"}).Has(t, `"rows":[]`).ByRule() {
		t.Error("a peek at a quorum queue was approved by rule")
	}

	named := sourcetest.Add(t, Kind(), "--url", url, "--queue", "missing", "--queue", "jobs")
	named.Do(agent.Request{Op: agent.MQQueues}).Has(t, `[["missing",null,null],["jobs",2,0]]`)
	named.Do(agent.Request{Op: agent.MQPeek, Queue: "votes"}).Has(t, "error: queue must be")
	for _, wrong := range []string{strings.Replace(url, password, password+"%zz", 1), strings.Replace(url, "gate:", "other:", 1)} {
		if _, err := sourcetest.TryAdd(t, Kind(), "--url", wrong); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("a wrong URL gave %v", err)
		}
	}
}
