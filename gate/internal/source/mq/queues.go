package mq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/padlock-kit/padlock/gate/internal/source"
)

const maxListing = 16 << 20

type queue struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (s *settings) allows(name string) bool {
	return len(s.Queues) == 0 || slices.Contains(s.Queues, name)
}

// managedQueues asks the management API, since AMQP has no way to list queues.
func (s *settings) managedQueues(ctx context.Context) (queues []queue, err error) {
	address := strings.TrimRight(s.Management, "/") + "/api/queues/" + url.PathEscape(s.broker.Vhost) +
		"?columns=name,type&sort=name"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(s.broker.Username, s.broker.Password)
	// A bare transport uses no proxy and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach the management API: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the management API answered %d; check its URL, the password, "+
			"and that the user has the management tag", response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxListing)).Decode(&queues); err != nil {
		return nil, fmt.Errorf("read the management API's list of queues: %w", err)
	}
	return slices.DeleteFunc(queues, func(q queue) bool { return !s.allows(q.Name) }), nil
}

func (s *settings) list(ctx context.Context, out *source.Output) error {
	names := s.Queues
	if s.Management != "" {
		queues, err := s.managedQueues(ctx)
		if err != nil {
			return err
		}
		names = nil
		for _, q := range queues {
			names = append(names, q.Name)
		}
	}
	out.Columns("queue", "messages", "consumers")
	// The counts come over AMQP, since those of the management API lag by seconds.
	for len(names) > 0 {
		err := s.withChannel(ctx, func(channel *amqp.Channel) error {
			for len(names) > 0 {
				found, err := channel.QueueDeclarePassive(names[0], false, false, false, false, nil)
				row := []source.Cell{source.Text(names[0]), {}, {}}
				if err == nil {
					row[1], row[2] = source.Int(int64(found.Messages)), source.Int(int64(found.Consumers))
				}
				names = names[1:]
				if !out.Row(row...) {
					names = nil
				}
				if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Recover {
					return nil // a missing or exclusive queue closes the channel
				} else if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// inspectPeek asks unless the queue is known to be a classic one. Other types
// count each return of a message, and may drop it at a delivery limit.
func (s *settings) inspectPeek(ctx context.Context, name string) (ask string, err error) {
	const risk = "a peek at a quorum queue can lose messages: before RabbitMQ 4.3 it spends one of each message's " +
		"deliveries (20 by default since 4.0), and the broker drops or dead-letters a message that has none left"
	if s.Management == "" {
		return "the queue's type is not known, and " + risk, nil
	}
	queues, err := s.managedQueues(ctx)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(queues, func(q queue) bool { return q.Name == name })
	if i < 0 {
		return "", fmt.Errorf("there is no queue %q; mq_queues lists them", name)
	}
	if queues[i].Type != "classic" {
		return risk, nil
	}
	return "", nil
}
