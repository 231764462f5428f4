package attest

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

const maxReportBytes = 256 << 20

func (t *tally) addFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxReportBytes {
		return fmt.Errorf("%s is over the %d MiB that a JUnit report may take", name, maxReportBytes>>20)
	}
	if err := t.addReport(file); err != nil {
		return fmt.Errorf("%s is not a JUnit report: %w", name, err)
	}
	return nil
}

// reports maps each JUnit file to the time when it was written.
type reports map[string]time.Time

// findReports expands a path or glob, which is absolute or relative to dir.
func findReports(dir, pattern string) (reports, error) {
	if pattern == "" {
		return nil, nil
	}
	// Split first, so that a [ or * in dir is not taken for a part of the glob.
	folder, glob := doublestar.SplitPattern(filepath.ToSlash(filepath.Clean(pattern)))
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(dir, folder)
	}
	names, err := doublestar.Glob(os.DirFS(folder), glob, doublestar.WithNoFollow())
	if err != nil {
		return nil, fmt.Errorf("the JUnit report %q is not a valid path or glob: %w", pattern, err)
	}
	found := make(reports)
	for _, name := range names {
		name = filepath.Join(folder, name)
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			found[name] = info.ModTime()
		}
	}
	return found, nil
}

// countFresh reads the reports written since earlier was taken, so that one
// left by another run is never credited to this one.
func countFresh(dir, pattern string, earlier reports) (tally, error) {
	found, err := findReports(dir, pattern)
	if err != nil {
		return tally{}, err
	}
	var total tally
	fresh := 0
	for name, written := range found {
		if written.Equal(earlier[name]) {
			continue
		}
		if err := total.addFile(name); err != nil {
			return tally{}, err
		}
		fresh++
	}
	if fresh == 0 {
		return tally{}, fmt.Errorf("the command wrote no JUnit report at %s; name the file that it writes", pattern)
	}
	return total, nil
}
