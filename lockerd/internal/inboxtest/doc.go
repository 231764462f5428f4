// Package inboxtest holds only tests. They drive members and tasks through the real client, the
// HTTP API and the rules, once on SQLite and once across two daemons on PostgreSQL.
package inboxtest
