//go:build unix

package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// RabbitMQServer is where Debian installs the broker.
const RabbitMQServer = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// Broker is a RabbitMQ that has not been started. Mapper must run before Server does.
type Broker struct {
	Mapper, Server *exec.Cmd
	// URL is that of the user "gate".
	URL                           string
	MapperPort, Port, ManagerPort string
}

// NewBroker prepares a broker that keeps its files in dir, and listens only on loopback.
func NewBroker(dir, password string, freePort func() string) (Broker, error) {
	b := Broker{MapperPort: freePort(), Port: freePort(), ManagerPort: freePort()}
	b.URL = "amqp://gate:" + password + "@127.0.0.1:" + b.Port + "/"
	b.Mapper = exec.Command("epmd", "-address", "127.0.0.1", "-port", b.MapperPort)
	b.Server = exec.Command(RabbitMQServer)
	b.Server.Env = append(os.Environ(), "HOME="+dir, "ERL_EPMD_PORT="+b.MapperPort,
		"RABBITMQ_NODENAME=scratch@localhost", "RABBITMQ_DIST_PORT="+freePort(),
		"RABBITMQ_CONFIG_FILE="+dir+"/rabbitmq.conf", "RABBITMQ_CONF_ENV_FILE="+dir+"/none",
		"RABBITMQ_ENABLED_PLUGINS_FILE="+dir+"/plugins", "RABBITMQ_MNESIA_BASE="+dir, "RABBITMQ_LOG_BASE="+dir)
	config := fmt.Sprintf("listeners.tcp.1 = 127.0.0.1:%s\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = %s\n"+
		"distribution.listener.interface = 127.0.0.1\ndefault_user = gate\ndefault_pass = %s\n",
		b.Port, b.ManagerPort, password)
	return b, errors.Join(os.WriteFile(dir+"/rabbitmq.conf", []byte(config), 0o600),
		os.WriteFile(dir+"/plugins", []byte("[rabbitmq_management]."), 0o600))
}

// RabbitMQ starts a broker with a port mapper of its own, which takes some seconds.
// It returns the AMQP URL of the user "gate" and the URL of the management API.
func RabbitMQ(t testing.TB, password string) (url, management string) {
	if _, err := os.Stat(RabbitMQServer); err != nil {
		testbin.Missing(t, "rabbitmq-server")
	}
	b, err := NewBroker(t.TempDir(), password, func() string { return freePort(t) })
	if err != nil {
		t.Fatal(err)
	}
	b.Server.Env = append(b.Server.Env, "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none")
	serve(t, b.Mapper, b.MapperPort)
	serve(t, b.Server, b.Port, b.ManagerPort)
	return b.URL, "http://127.0.0.1:" + b.ManagerPort
}
