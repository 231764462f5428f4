// Package durability holds the tests behind the promise that no acknowledged
// write is lost: kills, power cuts, failing disks and concurrent histories. Each
// harness is also run on a store that is broken on purpose, and must catch it.
package durability
