package mq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

const (
	defaultPeek = 10
	maxName     = 255 // AMQP's short string
)

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	if max(len(request.Queue), len(request.Exchange), len(request.RoutingKey), len(request.ContentType)) > maxName {
		return source.Plan{},
			fmt.Errorf("queue, exchange, routing_key and content_type may each have %d bytes", maxName)
	}
	switch request.Op {
	case agent.MQPeek:
		return s.planPeek(request.Queue, min(cmp.Or(request.Limit, defaultPeek), env.Limits.Rows))
	case agent.MQPublish:
		return s.planPublish(request)
	}
	if s.Management == "" && len(s.Queues) == 0 {
		return source.Plan{},
			errors.New("this profile cannot list queues; its owner can add it again with --management or --queue")
	}
	return source.Plan{Risk: source.Read, Action: "list the queues", Run: s.list}, nil
}

func (s *settings) planPeek(name string, limit int) (source.Plan, error) {
	if name == "" || !s.allows(name) {
		return source.Plan{}, errors.New("queue must be one of those that mq_queues lists")
	}
	return source.Plan{
		Risk:    source.Read,
		Action:  fmt.Sprintf("peek at up to %d messages of the queue %q, and put them back", limit, name),
		Inspect: func(ctx context.Context) (string, error) { return s.inspectPeek(ctx, name) },
		Run: func(ctx context.Context, out *source.Output) error {
			return s.withChannel(ctx, func(channel *amqp.Channel) error { return peek(channel, name, limit, out) })
		},
	}, nil
}

// peek returns the messages with a nack. Closing the channel would return them too,
// but every version of RabbitMQ counts that as a failed delivery.
func peek(channel *amqp.Channel, name string, limit int, out *source.Output) (err error) {
	var lastTag uint64
	defer func() {
		if lastTag > 0 && err == nil {
			err = channel.Nack(lastTag, true, true)
		}
	}()
	out.Columns("exchange", "routing_key", "content_type", "redelivered", "headers", "body")
	for range limit {
		message, found, err := channel.Get(name, false)
		if err != nil || !found {
			return err
		}
		lastTag = message.DeliveryTag
		var headers source.Cell
		if encoded, err := json.Marshal(message.Headers); err == nil && len(message.Headers) > 0 {
			headers = source.Text(string(encoded))
		}
		body := source.Text(string(message.Body)).From(name)
		if bytes.IndexByte(message.Body, 0) >= 0 {
			body = body.Hidden() // masks cannot see into binary data
		}
		if !out.Row(source.Text(message.Exchange), source.Text(message.RoutingKey), source.Text(message.ContentType),
			source.Bool(message.Redelivered), headers, body) {
			break
		}
	}
	return nil
}

func (s *settings) planPublish(request agent.Request) (source.Plan, error) {
	if request.Exchange == "" && request.RoutingKey == "" {
		return source.Plan{}, errors.New("give routing_key: with no exchange, it is the name of a queue")
	}
	return source.Plan{
		Risk: source.Write,
		Action: fmt.Sprintf("publish to the exchange %q with the routing key %q and content type %q:\n%s",
			request.Exchange, request.RoutingKey, request.ContentType, request.Body),
		Run: func(ctx context.Context, out *source.Output) error {
			out.Fact("published", source.Bool(true))
			return s.withChannel(ctx, func(channel *amqp.Channel) error { return publish(ctx, channel, request) })
		},
	}, nil
}

// publish returns once the broker has put the message in a queue.
func publish(ctx context.Context, channel *amqp.Channel, request agent.Request) error {
	if err := channel.Confirm(false); err != nil {
		return err
	}
	returned, closed := channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1))
	message := amqp.Publishing{
		ContentType: request.ContentType, DeliveryMode: amqp.Persistent, Body: []byte(request.Body),
	}
	confirmation, err := channel.PublishWithDeferredConfirmWithContext(ctx, request.Exchange, request.RoutingKey,
		true, false, message)
	if err != nil {
		return err
	}
	confirmed := confirmation.Wait()
	switch {
	case confirmed && len(returned) > 0:
		return errors.New("no queue took the message; check the exchange and the routing key")
	case confirmed:
		return nil
	case len(closed) > 0:
		return fmt.Errorf("the broker did not confirm the message: %w", <-closed)
	}
	return errors.New("the broker did not confirm the message; check the queue before you send it again")
}
