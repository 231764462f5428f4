//go:build !linux && !darwin

package sqlite

// freeDisk leaves the free space unknown, so only the quota limits a store.
func freeDisk(string) (bytes int64, known bool) { return 0, false }
