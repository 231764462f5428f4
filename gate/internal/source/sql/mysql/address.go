package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/padlock-kit/padlock/gate/internal/source"
)

// Target checks an address, and describes it without its password.
func Target(dsn string) (source.Target, error) {
	config, err := parse(dsn)
	if err != nil {
		return source.Target{}, err
	}
	target := source.Target{Label: fmt.Sprintf("MySQL %s on %s as %s", config.DBName, config.Addr, config.User)}
	if config.Passwd != "" {
		target.Credentials = []string{config.Passwd}
	}
	return target, nil
}

// parse reads a URL. The driver's own form of address is not taken, since its
// options could allow several statements, local files or another character set.
func parse(dsn string) (*mysql.Config, error) {
	address, err := url.Parse(dsn)
	if err != nil || address.User.Username() == "" || len(address.Path) < 2 || address.Fragment != "" ||
		strings.Contains(address.Host, "(") { // the driver's tcp(HOST)
		return nil, errors.New("the MySQL address is not valid; write mysql://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with special characters in the password percent-encoded") // The library's error quotes the address.
	}
	config := mysql.NewConfig()
	config.User, config.DBName = address.User.Username(), address.Path[1:]
	config.Passwd, _ = address.User.Password()
	config.Net = "tcp"
	config.Addr = net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306"))
	config.TLSConfig, config.ClientFoundRows, config.Logger = "preferred", true, &mysql.NopLogger{}
	config.ConnectionAttributes = "program_name:padlock gate"
	options, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return nil, errors.New("the options of the MySQL address are not valid; write ?NAME=VALUE&NAME=VALUE")
	}
	for name := range options {
		if err := apply(config, name, options.Get(name), address.Hostname()); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func apply(config *mysql.Config, option, value, host string) error {
	switch option {
	case "tls":
		config.TLSConfig = strings.ToLower(value)
		if !slices.Contains([]string{"true", "skip-verify", "preferred", "false"}, config.TLSConfig) {
			return errors.New("tls in the MySQL address must be true, skip-verify, preferred or false")
		}
	case "tls-ca":
		certificates, err := os.ReadFile(value)
		roots := x509.NewCertPool()
		if err != nil || !filepath.IsAbs(value) || !roots.AppendCertsFromPEM(certificates) {
			return errors.New("tls-ca in the MySQL address must be the absolute path of a file of PEM certificates")
		}
		config.TLS = &tls.Config{RootCAs: roots, ServerName: host}
	case "socket":
		config.Net, config.Addr = "unix", value
	default:
		return fmt.Errorf("the MySQL address has the option %.20q; the gate takes tls, tls-ca and socket", option)
	}
	if config.TLS != nil {
		config.TLSConfig = "true"
	}
	return nil
}
