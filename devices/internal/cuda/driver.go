package cuda

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/devices/internal/gpu"
	"golang.org/x/sys/unix"
)

// driverLibrary comes with NVIDIA's kernel module. The name without a version is often the toolkit's stub.
const driverLibrary = "libcuda.so.1"

// driver is the part of NVIDIA's driver API that is used. cuda.h renames a function to _v2 by a macro where its
// meaning changed; the plain symbol is then the old function, with 32-bit sizes and pointers.
type driver struct {
	init, driverGetVersion, getErrorName, getErrorString                    entry
	deviceGetCount, deviceGet, deviceGetName, deviceTotalMem, deviceGetAttr entry
	primaryCtxRetain, primaryCtxRelease, ctxSetCurrent                      entry
	streamCreate, streamSynchronize, launchKernel                           entry
	memAlloc, memFree, memcpyHtoDAsync, memcpyDtoHAsync, memcpyDtoDAsync    entry
	moduleLoadDataEx, moduleGetFunction, moduleUnload                       entry
	eventCreate, eventRecord, eventElapsedTime, eventDestroy                entry

	// version is the newest CUDA that the driver runs.
	version version
	devices int
}

type version struct{ major, minor int32 }

func (v version) String() string { return fmt.Sprintf("%d.%d", v.major, v.minor) }

var loadDriver = sync.OnceValues(func() (d *driver, err error) {
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf("NVIDIA makes no CUDA driver for %s; use another device", runtime.GOOS)
	}
	gpu.KeepSignals(func() {
		if d, err = bindDriver(); err == nil {
			err = d.start()
		}
	})
	return d, err
})

func bindDriver() (*driver, error) {
	l, err := openLibrary(driverLibrary)
	if err != nil {
		return nil, fmt.Errorf("NVIDIA's driver cannot be loaded (%w); if the machine has an NVIDIA GPU, install its driver, "+
			"and start a container with --gpus all", err)
	}
	d := &driver{
		init:              l.find("cuInit"),
		driverGetVersion:  l.find("cuDriverGetVersion"),
		getErrorName:      l.find("cuGetErrorName"),
		getErrorString:    l.find("cuGetErrorString"),
		deviceGetCount:    l.find("cuDeviceGetCount"),
		deviceGet:         l.find("cuDeviceGet"),
		deviceGetName:     l.find("cuDeviceGetName"),
		deviceTotalMem:    l.find("cuDeviceTotalMem_v2"),
		deviceGetAttr:     l.find("cuDeviceGetAttribute"),
		primaryCtxRetain:  l.find("cuDevicePrimaryCtxRetain"),
		primaryCtxRelease: l.find("cuDevicePrimaryCtxRelease_v2"),
		ctxSetCurrent:     l.find("cuCtxSetCurrent"),
		streamCreate:      l.find("cuStreamCreate"),
		streamSynchronize: l.find("cuStreamSynchronize"),
		launchKernel:      l.find("cuLaunchKernel"),
		memAlloc:          l.find("cuMemAlloc_v2"),
		memFree:           l.find("cuMemFree_v2"),
		memcpyHtoDAsync:   l.find("cuMemcpyHtoDAsync_v2"),
		memcpyDtoHAsync:   l.find("cuMemcpyDtoHAsync_v2"),
		memcpyDtoDAsync:   l.find("cuMemcpyDtoDAsync_v2"),
		moduleLoadDataEx:  l.find("cuModuleLoadDataEx"),
		moduleGetFunction: l.find("cuModuleGetFunction"),
		moduleUnload:      l.find("cuModuleUnload"),
		eventCreate:       l.find("cuEventCreate"),
		eventRecord:       l.find("cuEventRecord"),
		eventElapsedTime:  l.find("cuEventElapsedTime"), // its _v2 needs CUDA 12.8, and means the same
		eventDestroy:      l.find("cuEventDestroy_v2"),
	}
	if err := l.complete(); err != nil {
		return nil, fmt.Errorf("%s is too old: %w; install an NVIDIA driver for CUDA 11 or newer", driverLibrary, err)
	}
	return d, nil
}

func (d *driver) start() error {
	if err := d.call(d.init, 0); err != nil {
		return err
	}
	var number, count int32
	if err := d.call(d.driverGetVersion, uintptr(unsafe.Pointer(&number))); err != nil {
		return err
	}
	if err := d.call(d.deviceGetCount, uintptr(unsafe.Pointer(&count))); err != nil {
		return err
	}
	if count == 0 {
		return d.failure(d.deviceGetCount, errNoDevice)
	}
	d.version, d.devices = version{number / 1000, number % 1000 / 10}, int(count)
	return nil
}

//go:uintptrescapes
func (d *driver) call(e entry, args ...uintptr) error {
	if code := result(e.status(args...)); code != success {
		return d.failure(e, code)
	}
	return nil
}

func (d *driver) failure(e entry, code result) error {
	cause := fmt.Sprint("error ", code)
	var name, text *byte
	if d.getErrorName.status(uintptr(code), uintptr(unsafe.Pointer(&name))) == 0 &&
		d.getErrorString.status(uintptr(code), uintptr(unsafe.Pointer(&text))) == 0 {
		cause = fmt.Sprintf("%s (%s)", unix.BytePtrToString(text), unix.BytePtrToString(name))
	}
	return &driverError{call: e.name, code: code, cause: cause}
}
