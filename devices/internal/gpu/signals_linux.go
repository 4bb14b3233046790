package gpu

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// action is the kernel's struct sigaction, on amd64 and arm64.
type action struct{ handler, flags, restorer, mask uint64 }

// sigaction goes round the C library, which would put its own restorer in. It fails only for a signal with no handler.
func sigaction(signal int, set, old *action) {
	const maskBytes = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), maskBytes, 0, 0)
}
