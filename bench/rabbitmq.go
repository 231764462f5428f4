package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/padlock-kit/padlock/internal/test/testserver"
)

// quorumQueue starts RabbitMQ, and returns the measurement of its durable queue. That is nil if it is not installed.
func (b *bench) quorumQueue() (func() (result, error), error) {
	if !isInstalled(testserver.RabbitMQServer) {
		fmt.Fprintln(os.Stderr, "RabbitMQ is not installed (Debian: rabbitmq-server), so it is not compared")
		return nil, nil
	}
	broker, err := testserver.NewBroker(b.dir, rand.Text(), func() string { return portOf(freeAddress()) })
	if err == nil {
		err = cmp.Or(b.listen("127.0.0.1:"+broker.MapperPort, broker.Mapper),
			b.listen("127.0.0.1:"+broker.Port, broker.Server))
	}
	if err != nil {
		return nil, err
	}
	return func() (result, error) {
		queue, operations := rand.Text(), make([]func() error, usualClients)
		for i := range operations {
			connection, err := amqp.Dial(broker.URL)
			if err != nil {
				return result{}, err
			}
			defer connection.Close()
			if operations[i], err = queueJobs(connection, queue); err != nil {
				return result{}, err
			}
		}
		return race(operations, b.length)
	}, nil
}

// queueJobs publishes a job of 1 KiB and waits for the broker's confirmation, then takes a job and acknowledges it.
// The consumers of one queue take turns, so a client that has stopped holds a job that another waits for.
func queueJobs(connection *amqp.Connection, queue string) (func() error, error) {
	channel, err := connection.Channel()
	if err != nil {
		return nil, err
	}
	_, err = channel.QueueDeclare(queue, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	if err := cmp.Or(err, channel.Confirm(false), channel.Qos(1, 0, false)); err != nil {
		return nil, err
	}
	jobs, err := channel.Consume(queue, "", false, false, false, false, nil)
	job := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: text(1024)}
	return func() error {
		confirmation, err := channel.PublishWithDeferredConfirm("", queue, false, false, job)
		if err != nil || !confirmation.Wait() {
			return errors.Join(errors.New("the broker did not keep a job"), err)
		}
		select {
		case taken := <-jobs:
			return taken.Ack(false)
		case <-time.After(time.Second):
			return nil // The measurement is over by now, and this job does not count.
		}
	}, err
}
