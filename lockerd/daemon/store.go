package daemon

import (
	"context"

	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/lockerd/store/postgres"
	"github.com/padlock-kit/padlock/lockerd/store/sqlite"
)

// StoreConfig names a store. DatabaseURL wins over DBPath.
type StoreConfig struct {
	DBPath      string
	DatabaseURL string
}

// OpenStore opens the store. Access matters only to SQLite, which has one owner.
func (c StoreConfig) OpenStore(ctx context.Context, access sqlite.Access) (store.Store, error) {
	if c.DatabaseURL != "" {
		return postgres.Open(ctx, c.DatabaseURL)
	}
	return sqlite.Open(c.DBPath, sqlite.Options{Access: access})
}
