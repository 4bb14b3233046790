package gpu

import (
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// action is the C library's struct sigaction.
type action struct {
	handler     uint64
	mask, flags uint32
}

var libcSigaction = sync.OnceValues(func() (uintptr, error) { return purego.Dlsym(purego.RTLD_DEFAULT, "sigaction") })

// sigaction fails only for a signal with no handler.
func sigaction(signal int, set, old *action) {
	if address, err := libcSigaction(); err == nil {
		_, _, _ = purego.SyscallN(address, uintptr(signal), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)))
	}
}

// shieldChildren has nothing to do: Apple's driver compiles in a service.
func shieldChildren() (unblock func()) { return func() {} }
