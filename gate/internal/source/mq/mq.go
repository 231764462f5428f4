// Package mq is the gate's source for one virtual host of RabbitMQ.
package mq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/internal/setting"
)

// Kind returns the kind "mq".
func Kind() source.Kind {
	return source.Kind{
		Name:    "mq",
		Summary: "The queues of a RabbitMQ virtual host",
		Example: "padlock gate add mq jobs --url amqps://gate:PASSWORD@mq.example.com/ --management " +
			"https://mq.example.com:15671",
		Ops: []agent.Op{agent.MQQueues, agent.MQPeek, agent.MQPublish},
		New: func() source.Source { return &settings{} },
	}
}

type settings struct {
	Management string   `toml:"management,omitempty" comment:"URL of the management API, which lists the queues."`
	Queues     []string `toml:"queues,omitempty" comment:"If set, the only queues that are listed and peeked at."`

	url    string   // the secret
	broker amqp.URI // set by Check
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.url, "url", "", "amqp[s]://USER:PASSWORD@HOST/VHOST")
	flags.StringVar(&s.Management, "management", "", "URL of the management API, such as http://localhost:15672")
	flags.StringArrayVar(&s.Queues, "queue", nil, "a queue that agents may list and peek at (repeatable; default: all)")
	setting.BindEnv(flags, "url", "PADLOCK_GATE_MQ_URL")
}

func (s *settings) Probe(ctx context.Context) (source.Findings, error) {
	findings := source.Findings{Secret: strings.TrimSpace(s.url)}
	if _, err := s.Check(findings.Secret); err != nil {
		return findings, err
	}
	if s.Management == "" {
		findings.Notes = []string{
			"Without --management, mq_queues shows only the queues named with --queue, and every peek is asked.",
		}
	} else if _, err := s.managedQueues(ctx); err != nil {
		return findings, err
	}
	return findings, s.withChannel(ctx, func(*amqp.Channel) error { return nil })
}

func (s *settings) Check(secret string) (target source.Target, err error) {
	s.url = secret
	s.broker, err = amqp.ParseURI(secret)
	if err != nil { // the library's error quotes the URL
		return target, errors.New("give --url amqp[s]://USER:PASSWORD@HOST/VHOST, " +
			"with special characters percent-encoded, or set PADLOCK_GATE_MQ_URL")
	}
	if api, err := url.Parse(s.Management); s.Management != "" &&
		(err != nil || api.Scheme != "http" && api.Scheme != "https" || api.User != nil) {
		return target, errors.New("management must be like http://localhost:15672, with no password: " +
			"that of --url is used")
	}
	return source.Target{
		Label:       fmt.Sprintf("RabbitMQ %s, virtual host %s", s.address(), s.broker.Vhost),
		Credentials: []string{s.broker.Password},
	}, nil
}

func (s *settings) address() string {
	return net.JoinHostPort(s.broker.Host, fmt.Sprint(s.broker.Port))
}

// withChannel connects for the length of use. However the connection ends, the
// broker puts back the messages that it handed out.
func (s *settings) withChannel(ctx context.Context, use func(*amqp.Channel) error) error {
	conn, err := amqp.DialConfig(s.url, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { socket.Close() })
		}
		return socket, err
	}})
	if err != nil {
		return fmt.Errorf("connect to %s: %w", s.address(), cmp.Or(ctx.Err(), err))
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	if err := use(channel); err != nil {
		return errors.Join(err, ctx.Err())
	}
	return nil
}
