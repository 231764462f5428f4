package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// ErrNoWorkdir means that a server was started in a folder that is too wide to work in.
var ErrNoWorkdir = errors.New("it holds far more than a project")

// OpenWorkdir opens the only folder whose files a model may send or save. If none is
// named, that is the working directory, unless it holds the user's home folder: desktop
// hosts start servers there or in /, and a model could then send any of the user's secrets.
func OpenWorkdir(named string) (*os.Root, error) {
	dir, err := filepath.Abs(cmp.Or(named, "."))
	if err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir() // With no home folder, only the top of the disk is refused.
	if named == "" && (dir == filepath.Dir(dir) || home != "" && liesWithin(home, dir)) {
		return nil, fmt.Errorf("this server was started in %s, and %w", dir, ErrNoWorkdir)
	}
	return os.OpenRoot(dir)
}
