// Package postgres keeps a store in PostgreSQL, where any number of daemons can
// share it. Nothing is cached in a daemon: row locks order the writes to a pad,
// and unique keys settle races to insert. Writes that arrive together share a commit.
//
// # What holds across daemons
//
//   - Racing appends give one gapless chain and exact quotas, because a write locks its pad's row.
//   - A payment is redeemed once, and a retry may land on any daemon, because the payment and the
//     idempotency key are written in the commit that makes the pad.
//   - A large deposit is whole or absent. Its blocks are stored in batches that belong to no pad until
//     the last commit, and any daemon deletes an unfinished deposit after 5 minutes.
//   - A delivery through one daemon wakes a waiter on another, by LISTEN and NOTIFY. A daemon that may
//     have missed a notice looks again within seconds.
//   - One price is quoted and enforced, because it is kept in the database.
//
// Appends, seals and small deposits that reach a daemon together share one transaction, which is two
// round trips and one sync. So do the deposits, takes and replies of one member, which run one after
// another in theirs. A write goes alone if it meets a lock, spends a payment or appends to a member's pad.
// Totals are spread over 256 rows, so writers to different pads rarely wait for each other. To measure it, run
//
//	go test ./e2e/cluster -run '^$' -bench Cluster
//
// # Where one PostgreSQL ends
//
// The rest of this comment is reasoning: none of it is built or measured. Daemons and edges hold no
// state and can be added freely. Every request still reaches one primary, which has these limits:
//
//   - One pad. Its appends take turns, each for a round trip and a sync. At 1 ms for both, that is 1,000
//     a second on any cluster.
//   - Connections. A few hundred busy ones suit a server, which is about 20 daemons. At 2 ms a write, 320
//     connections allow 160,000 writes a second, so CPU runs out first.
//   - CPU. At 0.2 ms an append, 16 cores give 80,000 a second at best. Expect contention for the log to
//     stop it at some tens of thousands.
//   - Log bandwidth. A payload is written to the log and to its table, so a 500 MB/s disk takes under
//     4,000 blocks of 64 KiB a second.
//   - Size. 100 pads of 10 KiB a second are 32 TB a year, so restore time may end it before load does.
//
// # Partitioning
//
// Past that, partition by pad. Ids are random, so their first three hex digits give 4,096 even
// buckets, with a map from bucket to database.
//
//   - The edge routes /v1/pads/{id}/... by bucket. Links do not change.
//   - A create must meet its idempotency key and its payment in one commit. Choose the bucket from the
//     transaction's hash or, with no payment, from the key's, and make an id that begins with it. Every
//     retry then reaches the same database. A key reused with another payment would buy a second pad,
//     where today it gets 422.
//   - A delivery is stored in one commit with its task, so inboxes would need a scheme of their own.
//   - Prices, the restore time and the demo pad are copied to each database. Totals are summed.
//   - To move a bucket, copy its sealed pads, which only a purge changes. Then pause the bucket, copy
//     its open pads, tickets, keys and payments, and switch the map.
//   - Sealed payloads could go to object storage, since the reader verifies them. Tickets must still be
//     checked on a primary, or a revocation would lag.
package postgres
