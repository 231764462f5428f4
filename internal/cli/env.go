package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const envAnnotation = "environment"

// BindEnv makes an environment variable the value of an already defined flag
// when that flag is not given. A blank variable counts as unset. Help never
// shows the variable's value, so it may hold a secret.
func BindEnv(flags *pflag.FlagSet, name, variable string) {
	flag := flags.Lookup(name)
	flag.Usage += " [$" + variable + "]"
	flag.Annotations = map[string][]string{envAnnotation: {variable}}
}

func applyEnvironment(flags *pflag.FlagSet) error {
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[envAnnotation] {
			value := strings.TrimSpace(os.Getenv(variable))
			if flag.Changed || value == "" {
				continue
			}
			if err := flag.Value.Set(value); err != nil {
				failures = append(failures, fmt.Errorf("%s is not a valid %s: %w", variable, flag.Value.Type(), err))
			}
		}
	})
	return errors.Join(failures...)
}
