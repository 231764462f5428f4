package setting_test

import (
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/internal/setting"
)

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("DATA", "/data")
	const refused = ""
	number, size := setting.Int(new(int64)), setting.Size(new(int64))
	length, path := setting.Duration(new(time.Duration)), setting.Path(new(string))
	for _, c := range []struct {
		value       pflag.Value
		given, want string
	}{
		{number, "0600", "600"}, {number, "02000", "2000"}, {number, "-1", "-1"}, {number, "0x10", refused},
		{size, "64MiB", "67108864"}, {size, "0262144", "262144"}, {size, "1.5 gb", "1500000000"},
		{size, "1,5GB", refused}, {size, "-1", refused}, {size, "lots", refused}, {size, "9999EiB", refused},
		{length, "7d", "168h0m0s"}, {length, "1H30M", "1h30m0s"}, {length, "0s", refused}, {length, "30", refused},
		{path, "~", "/home/me"}, {path, "~/state", "/home/me/state"}, {path, `"~/a b"`, "/home/me/a b"},
		{path, "$HOME/x", "/home/me/x"}, {path, "${DATA}/x", "/data/x"}, {path, "%USERPROFILE%/x", "/home/me/x"},
		{path, "${env:DATA}/x", "/data/x"}, {path, "${userHome}/x", "/home/me/x"}, {path, "a/~/$b", "a/~/$b"},
		{path, "${workspaceFolder}", refused}, {path, "~no-such-user/x", refused}, {path, " ", refused},
	} {
		err := c.value.Set(c.given)
		if (err != nil) != (c.want == refused) || err == nil && c.value.String() != c.want {
			t.Errorf("%s %q gave %q, %v; want %q", c.value.Type(), c.given, c.value, err, c.want)
		}
	}
}
