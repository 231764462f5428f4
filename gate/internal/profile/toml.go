package profile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/padlock-kit/padlock/gate/internal/source"
)

const version = 1

// file is a profile as it is saved. The type of its settings depends on its kind.
type file[Settings unstable.RawMessage | *source.Source] struct {
	Version     int    `toml:"version"`
	Kind        string `toml:"kind"`
	Description string `toml:"description" comment:"Shown to agents."`
	Rules
	Settings Settings `toml:"settings,omitempty"`
}

// policy is the part of a profile that outlasts a change of its target.
type policy struct {
	Description string
	Rules
}

// firstMaxBytes is the default that the first release wrote into each profile.
const firstMaxBytes = 64 << 10

// parseFile reads all of a profile but its settings.
func parseFile(text []byte) (file[unstable.RawMessage], error) {
	saved := file[unstable.RawMessage]{Rules: DefaultRules()}
	err := decode(text, &saved)
	// Only the first release wrote no list of cleared names. Its profiles gain today's default.
	if saved.Cleared == nil && *saved.MaxBytes == firstMaxBytes {
		saved.MaxBytes = DefaultRules().MaxBytes
	}
	return saved, cmp.Or(checkVersion(saved.Version), err, saved.check())
}

// decode refuses unknown keys, since a misspelt rule would otherwise not hold.
// Its errors quote no value.
func decode[T any](text []byte, into T) error {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().EnableUnmarshalerInterface().Decode(into)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return fmt.Errorf("there is no setting %q here; docs/gate.md lists them",
			strings.Join(unknown.Errors[0].Key(), "."))
	}
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		if strings.Contains(fault.Error(), "cannot decode") {
			return fmt.Errorf("line %d: %s has the wrong type of value; check its quotes and brackets",
				line, strings.Join(fault.Key(), "."))
		}
		if lines := bytes.Split(text, []byte("\n")); line <= len(lines) && bytes.ContainsRune(lines[line-1], '\u00A0') {
			return fmt.Errorf("line %d has a non-breaking space, as pasted text may; type a plain one", line)
		}
		return fmt.Errorf("line %d: %s", line, strings.TrimPrefix(fault.Error(), "toml: "))
	}
	return err
}

func checkVersion(stated int) error {
	if stated != 0 && stated != version {
		return fmt.Errorf("it has version %d; upgrade Padlock to read it", stated)
	}
	return nil
}
