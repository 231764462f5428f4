package bigbuffer

import "syscall"

func preferHugePages(buffer []byte) {
	_ = syscall.Madvise(buffer, syscall.MADV_HUGEPAGE) // only a hint
}
