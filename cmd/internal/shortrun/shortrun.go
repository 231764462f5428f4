// Package shortrun lets a short command end with no garbage collection, which would take a tenth of its time.
// The first collection puts the usual pace back, so a long command needs no more memory.
//
// A program imports it for that effect. The start of main would be too late, because the libraries'
// own start-up allocates enough for a collection. Go starts this package before them, as it imports so little.
package shortrun

import (
	"runtime"
	"runtime/debug"
)

func init() {
	usual := debug.SetGCPercent(300)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
