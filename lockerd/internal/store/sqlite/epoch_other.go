//go:build !unix

package sqlite

import "os"

// watchEpoch leaves the epoch unknown, so nothing is cached.
func watchEpoch(*os.File) (func() (int64, bool), error) {
	return func() (int64, bool) { return 0, false }, nil
}
