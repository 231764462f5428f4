package settings

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// filled refuses an empty value, so that an unset shell variable cannot turn a check off.
type filled string

func (f *filled) String() string { return string(*f) }
func (*filled) Type() string     { return "string" }

func (f *filled) Set(value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("it is empty")
	}
	*f = filled(value)
	return nil
}

// age is a positive duration that may also be given in whole days.
type age time.Duration

func (*age) Type() string { return "duration" }

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

func (a *age) Set(value string) error {
	if digits, found := strings.CutSuffix(value, "d"); found {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			value = strconv.FormatUint(24*days, 10) + "h"
		}
	}
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed <= 0 {
		return errors.New("write a positive number with a unit, such as 90s, 30m, 12h or 7d")
	}
	*a = age(parsed)
	return nil
}
