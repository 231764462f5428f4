package setting

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

// value is a flag that parse fills.
type value[T comparable] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
}

func (v value[T]) Type() string { return v.kind }

func (v value[T]) String() string {
	if *v.target == *new(T) {
		return ""
	}
	return fmt.Sprint(*v.target)
}

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// Text is a flag that refuses a blank value, so that an unset shell variable cannot turn a check off.
func Text(target *string) pflag.Value { return value[string]{target, "string", filled} }

func filled(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

// Int is a flag for a whole number in decimal. Unlike pflag's own, it reads 0600 as 600.
func Int[T int | int64](target *T) pflag.Value {
	return value[T]{target, "number", func(text string) (T, error) {
		number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("write a whole number, not %q", text)
		}
		return T(number), nil
	}}
}

// Size is a flag for a number of bytes, which may have a unit: 65536, 64MiB or 10GB.
func Size(target *int64) pflag.Value { return value[int64]{target, "size", parseSize} }

func parseSize(text string) (int64, error) {
	// The library drops commas, and would read the decimal comma of "1,5GB" as 15.
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("write a number of bytes, such as 65536, 64MiB or 10GB, not %q", text)
	}
	return int64(size), nil
}

// Duration is a flag for a positive length of time: see [ParseDuration].
func Duration(target *time.Duration) pflag.Value {
	return value[time.Duration]{target, "duration", func(text string) (time.Duration, error) {
		length, err := ParseDuration(text)
		if err != nil || length == 0 {
			return 0, errors.New("write a positive number with a unit, such as 90s, 30m, 12h or 7d")
		}
		return length, nil
	}}
}

// ParseDuration reads a length of time such as 0s, 90s, 1h30m or 7d.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.TrimSpace(text))
	if digits, found := strings.CutSuffix(spelled, "d"); found {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	length, err := time.ParseDuration(spelled)
	if err != nil || length < 0 {
		return 0, fmt.Errorf("write a number with a unit, such as 90s, 30m, 12h or 7d, not %q", text)
	}
	return length, nil
}

// Path is a flag for the name of a file or folder: see [ExpandPath].
func Path(target *string) pflag.Value { return value[string]{target, "path", ExpandPath} }

// Paths is a [Path] flag that may be repeated.
func Paths(target *[]string) pflag.Value { return paths{target} }

type paths struct{ target *[]string }

func (p paths) Type() string   { return "path" }
func (p paths) String() string { return strings.Join(*p.target, ",") }

// GetSlice returns each value, as pflag's own lists do.
func (p paths) GetSlice() []string { return *p.target }

func (p paths) Set(text string) error {
	path, err := ExpandPath(text)
	if err == nil {
		*p.target = append(*p.target, path)
	}
	return err
}
