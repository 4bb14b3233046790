package cuda

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// An entry is a C function that takes integers and pointers.
type entry struct {
	name    string
	address uintptr
}

// status calls a function that returns a C enum, which leaves the upper half of its register undefined.
//
//go:uintptrescapes
func (e entry) status(args ...uintptr) int32 {
	result, _, _ := purego.SyscallN(e.address, args...)
	return int32(result)
}

// A library is never unloaded: NVIDIA's start threads and register handlers for exit.
type library struct {
	handle  uintptr
	missing []string
}

func openLibrary(name string) (*library, error) {
	runtime.LockOSThread() // the loader's error message belongs to the thread
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return &library{handle: handle}, err
}

// find leaves a failure for complete to report.
func (l *library) find(name string) entry {
	address, err := purego.Dlsym(l.handle, name)
	if err != nil {
		l.missing = append(l.missing, name)
	}
	return entry{name, address}
}

func (l *library) complete() error {
	if l.missing != nil {
		return fmt.Errorf("it has no function %s", l.missing[0])
	}
	return nil
}

// cString ends a text with a zero byte.
func cString(text string) *byte { return unsafe.StringData(text + "\x00") }

func goString(text []byte) string { return unix.ByteSliceToString(text) }
