//go:build unix

package testpg

import "testing"

func TestDataSurvivesACrashAndStaysInItsDatabase(t *testing.T) {
	server := Start(t)
	first, schema := server.Database(t), server.Schema(t)
	Exec(t, first, "CREATE TABLE kept ()")
	server.Crash()
	if run(first, "SELECT 1") == nil {
		t.Fatal("a crashed server answered")
	}
	server.Restart()
	Exec(t, first, "TABLE kept")
	if run(schema, "TABLE kept") == nil {
		t.Error("a table is visible from another database")
	}
}
