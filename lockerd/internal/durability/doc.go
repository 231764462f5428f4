// Package durability holds the tests behind the promise that no acknowledged
// write is lost: kills, power cuts, failing disks and concurrent histories. Each
// harness is also run on a store that is broken on purpose, and must catch it.
//
// # Method
//
// The harness records each acknowledged create, deposit, append, seal, lease, mint, revocation and
// deletion. After each failure, every pad must be exactly as acknowledged or as last attempted, and the
// store must hold no other pad. At the end of a run, all pads are compared again and the store's check
// must pass. After power cuts and faults, unfinished deposits must also have given their room back.
//
// Kills and power cuts strike while twelve writers race with health polls. A quarter of the writers hang
// up early, and in the first 30 rounds two send deposits of over 1 MiB, which take several commits.
//
// A kill leaves the page cache intact, so power cuts use a file layer that knows what was synced. Each
// unsynced 4 KiB sector survives with a chance of 0, 45 or 90%, in no order. The layer has no shared
// memory, so on it one connection both reads and writes.
//
// Faults hit each disk call of a first start, every kind of write and a checkpoint, in four ways: EIO or
// ENOSPC, once or for good, followed by recovery or by a power cut. A failed write stores half of its
// bytes, and a failed sync all or none. The request and /health must get 503, the daemon must recover by
// itself, and what it then shows must survive a power cut. A large deposit and its deletion get the same
// treatment, at one call in every -stride.
//
// Histories race appends, reads, seals and revocations on one pad. On PostgreSQL they are spread over
// two daemons.
package durability
