package main

import (
	"github.com/padlock-kit/padlock/gate/source"
	"github.com/padlock-kit/padlock/gate/source/file"
	"github.com/padlock-kit/padlock/gate/source/http"
	"github.com/padlock-kit/padlock/gate/source/mq"
	"github.com/padlock-kit/padlock/gate/source/sql"
	"github.com/padlock-kit/padlock/gate/source/ssh"
)

// gateKinds lists the kinds of target that the gate can reach.
func gateKinds() []source.Kind {
	return []source.Kind{sql.Kind(), http.Kind(), file.Kind(), file.LogKind(), ssh.Kind(), mq.Kind()}
}
