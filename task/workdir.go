package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/padlock-kit/padlock/internal/setting"
)

// ErrNoWorkdir means that a server was started in a folder that is too wide to work in.
var ErrNoWorkdir = errors.New("it holds far more than a project")

// ProjectDir returns the absolute path of the only folder whose files a model may send, save or lock.
// That is the folder that the user named, or else the project that Claude Code names in
// CLAUDE_PROJECT_DIR, or else the working directory. A folder that the user did not name is refused if it
// holds the home folder: desktop hosts start servers there or in /, and a model could then send any secret.
func ProjectDir(named string) (string, error) {
	dir, err := filepath.Abs(cmp.Or(named, os.Getenv("CLAUDE_PROJECT_DIR"), "."))
	if err != nil {
		return "", err
	}
	home, _ := setting.ExpandPath("~") // With no home folder, only the top of the disk is refused.
	if named == "" && (dir == filepath.Dir(dir) || home != "" && liesWithin(home, dir)) {
		return "", fmt.Errorf("this server was started in %s, and %w", dir, ErrNoWorkdir)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	return dir, nil
}

// OpenWorkdir opens the folder that [ProjectDir] chooses.
func OpenWorkdir(named string) (*os.Root, error) {
	dir, err := ProjectDir(named)
	if err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}
