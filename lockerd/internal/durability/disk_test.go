package durability_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"
	"syscall"

	"modernc.org/sqlite/vfs"
)

const sectorBytes = 4096

// disk is a file layer for SQLite that knows what has been synced, and can fail.
type disk struct {
	mu    sync.Mutex
	files map[string]*file
	// calls counts writes, truncations and syncs; fault may fail one by its number.
	calls int
	fault func(call int) error
	// largestFile, unless 0, is the size past which no file can grow.
	largestFile int64
	// ignoresSync is the defect that the power-cut harness must catch.
	ignoresSync bool
}

type file struct {
	disk *disk
	// cached is what reads see, and durable what a power cut keeps for certain.
	cached, durable []byte
	unsynced        []span
}

type span struct{ start, end int }

func newDisk() *disk { return &disk{files: map[string]*file{}} }

func (d *disk) setFault(fault func(call int) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls, d.fault = 0, fault
}

// cutPower returns the disk as it is found afterwards, and kills this one. Each
// unsynced sector survives with the given chance, in no particular order.
func (d *disk) cutPower(random *rand.Rand, chance float64) *disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = func(int) error { return syscall.EIO }
	after := newDisk()
	after.ignoresSync = d.ignoresSync
	for name, f := range d.files {
		content := bytes.Clone(f.durable)
		for _, written := range f.unsynced {
			for start := written.start; start < min(written.end, len(f.cached)); start += sectorBytes {
				if random.Float64() < chance {
					content = overwrite(content,
						f.cached[start:min(start+sectorBytes, written.end, len(f.cached))], start)
				}
			}
		}
		after.files[name] = &file{disk: after, cached: content, durable: bytes.Clone(content)}
	}
	return after
}

func overwrite(content, data []byte, offset int) []byte {
	content = resize(content, max(len(content), offset+len(data)))
	copy(content[offset:], data)
	return content
}

func resize(content []byte, size int) []byte {
	if size <= len(content) {
		return content[:size]
	}
	return append(content, make([]byte, size-len(content))...)
}

// change runs one call that alters the disk, telling it whether it is to fail.
func (d *disk) change(apply func(failure error)) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.calls++; d.fault != nil {
		err = d.fault(d.calls)
	}
	apply(err)
	if errors.Is(err, syscall.ENOSPC) {
		return vfs.ErrFull
	}
	return err
}

func (d *disk) Open(name string, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] == nil {
		if flags&vfs.OpenCreate == 0 {
			return nil, 0, fs.ErrNotExist
		}
		d.files[name] = &file{disk: d}
	}
	return d.files[name], flags, nil
}

func (d *disk) Delete(name string, _ bool) error {
	return d.change(func(failure error) {
		if failure == nil {
			delete(d.files, name)
		}
	})
}

func (d *disk) Access(name string, _ vfs.AccessFlag) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files[name] != nil && len(d.files[name].cached) > 0, nil
}

func (d *disk) FullPathname(name string) (string, error) { return name, nil }

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return bytes.NewReader(f.cached).ReadAt(data, offset)
}

// WriteAt writes half of the data when it fails.
func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if limit := f.disk.largestFile; limit > 0 && offset+int64(len(data)) > limit {
		return 0, vfs.ErrFull
	}
	err := f.disk.change(func(failure error) {
		if failure != nil {
			data = data[:len(data)/2]
		}
		f.cached = overwrite(f.cached, data, int(offset))
		f.unsynced = append(f.unsynced, span{int(offset), int(offset) + len(data)})
	})
	return len(data), err
}

func (f *file) Truncate(size int64) error {
	return f.disk.change(func(failure error) {
		if failure == nil {
			f.cached = resize(f.cached, int(size))
		}
	})
}

// Sync, when it fails, may have stored everything or nothing: odd calls do one and even calls the other.
func (f *file) Sync(vfs.SyncFlag) error {
	return f.disk.change(func(failure error) {
		if f.disk.ignoresSync || failure != nil && f.disk.calls%2 == 0 {
			return
		}
		f.durable = resize(f.durable, len(f.cached))
		for _, written := range f.unsynced {
			end := min(written.end, len(f.cached))
			start := min(written.start, end)
			copy(f.durable[start:end], f.cached[start:end])
		}
		f.unsynced = nil
	})
}

func (f *file) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return int64(len(f.cached)), nil
}

func (f *file) Close() error { return nil }
