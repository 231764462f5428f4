//go:build unix

package mq

import (
	"errors"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/internal/test/testserver"
)

const password = "plain-words-only"

func TestBroker(t *testing.T) {
	url, management := testserver.RabbitMQ(t, password)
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
		if broker.Do(agent.Request{Op: agent.MQPublish, RoutingKey: "jobs", Body: body}).Has(t,
			`"published":true`).ByRule() {
			t.Error("publishing was approved by rule")
		}
	}
	broker.Do(agent.Request{Op: agent.MQPublish, RoutingKey: "nowhere"}).Has(t, "no queue took")
	broker.Do(agent.Request{Op: agent.MQPublish, Exchange: "missing"}).Has(t, "NOT_FOUND")
	broker.Do(agent.Request{Op: agent.MQQueues}).Has(t, `[["jobs",2,0],["votes",0,0]]`)

	if !broker.Do(agent.Request{Op: agent.MQPeek, Queue: "jobs", Limit: 1}).Has(t, "first for ⟦email:").Lacks(t,
		"second").ByRule() {
		t.Error("a peek at a classic queue was asked")
	}
	broker.Do(agent.Request{Op: agent.MQPeek, Queue: "jobs"}).Has(t, `true,null,"first`, "second ⟦secret:")
	broker.Do(agent.Request{Op: agent.MQPeek, Queue: "missing"}).Has(t, "no queue")
	broker.Do(agent.Request{Op: agent.MQPublish, RoutingKey: "votes", Body: "id,surname\n1,Lee"})
	for range 2 {
		o := broker.Do(agent.Request{Op: agent.MQPeek, Queue: "votes"}).Has(t, `1,⟦field:`)
		if !strings.Contains(o.Ask, "can lose messages") {
			t.Errorf("the ticket for a quorum queue says %q", o.Ask)
		}
	}

	named := sourcetest.Add(t, Kind(), "--url", url, "--queue", "missing", "--queue", "jobs")
	named.Do(agent.Request{Op: agent.MQQueues}).Has(t, `[["missing",null,null],["jobs",2,0]]`)
	named.Do(agent.Request{Op: agent.MQPeek, Queue: "votes"}).Has(t, "error: queue must be")
	for _, wrong := range []string{strings.Replace(url, password, password+"%zz", 1),
		strings.Replace(url, "gate:", "other:", 1)} {
		if _, err := sourcetest.TryAdd(t, Kind(), "--url", wrong); err == nil ||
			strings.Contains(err.Error(), password) {
			t.Errorf("a wrong URL gave %v", err)
		}
	}
}
