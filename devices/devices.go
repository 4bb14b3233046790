// Package devices lists, opens and times the devices that compute tensors.
package devices

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gradbook/gradbook/devices/internal/driver"
	"github.com/gradbook/gradbook/devices/internal/gpu"
)

// Device computes tensors and holds their values. There is one Device for each name.
type Device struct {
	name        string
	description string
	driver      driver.Driver
	gpu         *gpu.Driver // the driver, if the device has memory of its own
	plans       planCache
}

// Name is what Open takes.
func (d *Device) Name() string { return d.name }

// Info says whether a device can be used.
type Info struct {
	Name        string
	Description string
	// Err is why the device cannot be opened, or nil.
	Err error
}

type entry struct {
	name string
	open func() (*Device, error)
}

func register(name string, open func() (driver.Driver, string, error)) entry {
	return entry{name, sync.OnceValues(func() (*Device, error) {
		drv, description, err := open()
		if err != nil {
			return nil, fmt.Errorf("device %s is not available: %w", name, err)
		}
		d := &Device{name: name, description: description, driver: drv}
		d.gpu, _ = drv.(*gpu.Driver)
		return d, nil
	})}
}

var (
	registry = []entry{register("cpu", openCPU), register("c", openC), register("ref", openRef)}
	current  atomic.Pointer[Device]
)

// Open returns the device with a name: cpu, c, ref, opencl or cuda, or one such as cuda:1 for a further GPU.
// A driver loads when its device is first asked for.
func Open(name string) (*Device, error) {
	for _, e := range registry {
		if e.name == name {
			return e.open()
		}
	}
	for _, f := range families {
		if e, ours := f.find(name); ours {
			return e.open()
		}
	}
	return nil, fmt.Errorf("there is no device %q; the devices are cpu, c, ref, opencl and cuda, with :1 for a second GPU", name)
}

// List tries every device, which loads the drivers of GPUs.
func List() []Info {
	var infos []Info
	entries := slices.Clone(registry)
	for _, f := range families {
		entries = append(entries, f.list()...)
	}
	for _, e := range entries {
		d, err := e.open()
		info := Info{Name: e.name, Err: err}
		if err == nil {
			info.Description = d.description
		}
		infos = append(infos, info)
	}
	return infos
}

// Default is the device of new tensors: the one given to SetDefault, else GRADBOOK_DEVICE, else cpu.
func Default() (*Device, error) {
	if d := current.Load(); d != nil {
		return d, nil
	}
	name, context := os.Getenv("GRADBOOK_DEVICE"), "GRADBOOK_DEVICE: "
	if name == "" {
		name, context = "cpu", ""
	}
	d, err := Open(name)
	if err != nil {
		return nil, fmt.Errorf("%s%w", context, err)
	}
	current.CompareAndSwap(nil, d)
	return current.Load(), nil
}

// SetDefault chooses the device of the tensors that are made from now on.
func SetDefault(name string) error {
	d, err := Open(name)
	if err == nil {
		current.Store(d)
	}
	return err
}
