package main

import (
	"github.com/padlock-kit/padlock/gate/source"
)

// gateKinds lists the kinds of target that the gate can reach.
func gateKinds() []source.Kind {
	return []source.Kind{}
}
