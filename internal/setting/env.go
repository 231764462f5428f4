// Package setting reads Padlock's settings. Each one is a flag, which an
// environment variable may stand in for, and each kind of value has one parser.
package setting

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const envAnnotation = "environment"

// Define adds a flag that variable also sets, unless variable is empty.
func Define(flags *pflag.FlagSet, value pflag.Value, name, variable, usage string) {
	flags.Var(value, name, usage)
	if variable != "" {
		BindEnv(flags, name, variable)
	}
}

// BindEnv makes an environment variable the value of an already defined flag
// when that flag is not given. A blank variable counts as unset. Help never
// shows the variable's value, so it may hold a secret.
func BindEnv(flags *pflag.FlagSet, name, variable string) {
	flag := flags.Lookup(name)
	flag.Usage += " [$" + variable + "]"
	flag.Annotations = map[string][]string{envAnnotation: {variable}}
}

// Variable returns the environment variable that is bound to a flag, or "".
func Variable(flag *pflag.Flag) string { return strings.Join(flag.Annotations[envAnnotation], "") }

// Meaning returns a flag's help, without the name of its variable.
func Meaning(flag *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(flag)
	return strings.TrimSuffix(usage, " [$"+Variable(flag)+"]")
}

// ApplyEnvironment sets each flag that was not given from its variable.
func ApplyEnvironment(flags *pflag.FlagSet) error { return Apply(flags, os.Getenv) }

// Apply is [ApplyEnvironment] for variables that lookUp supplies.
func Apply(flags *pflag.FlagSet, lookUp func(variable string) string) error {
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := Variable(flag)
		value := strings.TrimSpace(lookUp(variable))
		if flag.Changed || value == "" {
			return
		}
		if err := flag.Value.Set(value); err != nil {
			failures = append(failures, fmt.Errorf("%s is not a valid %s: %w", variable, flag.Value.Type(), err))
		}
	})
	return errors.Join(failures...)
}
