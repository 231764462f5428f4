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

// RabbitMQ starts a broker with a port mapper of its own, which takes some seconds.
// It returns the AMQP URL of the user "gate" and the URL of the management API.
func RabbitMQ(t testing.TB, password string) (url, management string) {
	const server = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	if _, err := os.Stat(server); err != nil {
		testbin.Missing(t, "rabbitmq-server")
	}
	dir, port, api, mapper := t.TempDir(), freePort(t), freePort(t), freePort(t)
	config := fmt.Sprintf("listeners.tcp.1 = 127.0.0.1:%s\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = %s\n"+
		"distribution.listener.interface = 127.0.0.1\ndefault_user = gate\ndefault_pass = %s\n", port, api, password)
	if err := errors.Join(os.WriteFile(dir+"/rabbitmq.conf", []byte(config), 0o600),
		os.WriteFile(dir+"/plugins", []byte("[rabbitmq_management]."), 0o600)); err != nil {
		t.Fatal(err)
	}
	serve(t, exec.Command("epmd", "-address", "127.0.0.1", "-port", mapper), mapper)
	broker := exec.Command(server)
	broker.Env = append(os.Environ(), "HOME="+dir, "ERL_EPMD_PORT="+mapper, "RABBITMQ_NODENAME=scratch@localhost",
		"RABBITMQ_DIST_PORT="+freePort(t), "RABBITMQ_CONFIG_FILE="+dir+"/rabbitmq.conf",
		"RABBITMQ_CONF_ENV_FILE="+dir+"/none",
		"RABBITMQ_ENABLED_PLUGINS_FILE="+dir+"/plugins", "RABBITMQ_MNESIA_BASE="+dir, "RABBITMQ_LOG_BASE="+dir,
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none")
	serve(t, broker, port, api)
	return "amqp://gate:" + password + "@127.0.0.1:" + port + "/", "http://127.0.0.1:" + api
}
