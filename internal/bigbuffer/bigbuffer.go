// Package bigbuffer makes buffers that may hold a whole pad.
package bigbuffer

// smallestHuge is the size from which huge pages are asked for.
const smallestHuge = 4 << 20

// Make returns an empty buffer with room for capacity bytes. Filling 64 MiB page
// by page takes longer than hashing it, so a large one uses huge pages if it can.
func Make(capacity int64) []byte {
	buffer := make([]byte, capacity)
	if capacity >= smallestHuge {
		preferHugePages(buffer)
	}
	return buffer[:0]
}
