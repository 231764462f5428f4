package daemon

import (
	"context"
	"errors"

	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/lockerd/store/sqlite"
)

// StoreConfig names a store. DatabaseURL wins over DBPath.
type StoreConfig struct {
	DBPath      string
	DatabaseURL string
}

// OpenStore opens the store. Access matters only to SQLite, which has one owner.
func (c StoreConfig) OpenStore(_ context.Context, access sqlite.Access) (store.Store, error) {
	if c.DatabaseURL != "" {
		return nil, errors.New("LOCKER_DATABASE_URL is not supported yet")
	}
	return sqlite.Open(c.DBPath, sqlite.Options{Access: access})
}
