package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/lockerd/internal/store/storetest"
)

func open(t *testing.T, path string, access sqlite.Access) *sqlite.Store {
	t.Helper()
	s, err := sqlite.Open(path, sqlite.Options{Access: access})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		return open(t, filepath.Join(t.TempDir(), "odd ?#% name.db"), sqlite.Own)
	})
}
