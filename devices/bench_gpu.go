package devices

import (
	"github.com/gradbook/gradbook/devices/internal/driver"
	"github.com/gradbook/gradbook/devices/internal/gpu"
	"github.com/gradbook/gradbook/devices/internal/pool"
	"github.com/gradbook/gradbook/internal/graph"
	"github.com/gradbook/gradbook/internal/target"
)

// A mirror has a bench's memory on a GPU. The bench's own stays the truth, so that code and interpreter can take turns.
type mirror struct {
	gpu             *gpu.Driver
	inputs, outputs []*pool.Buffer
}

// gpuFor finds the driver that runs a GPU's code, or nil. The device ref runs none.
func gpuFor(home *Device, t target.Target) *gpu.Driver {
	if _, compiles := home.driver.(loader); !compiles {
		return nil
	}
	if home.gpu != nil && home.gpu.Target().Format == t.Format {
		return home.gpu
	}
	for _, f := range families {
		if f.format != t.Format {
			continue
		}
		if d, err := f.entry(0).open(); err == nil && d.gpu.Target().GPU.Covers(t.GPU) {
			return d.gpu
		}
	}
	return nil
}

// newMirror copies the inputs. Only the kernels of the device that the graph was fused for take images.
func (b *bench) newMirror(g *gpu.Driver) (err error) {
	b.mirror = &mirror{gpu: g}
	add := func(list *[]*pool.Buffer, values []graph.Operation) {
		for i := 0; i < len(values) && err == nil; i++ {
			var buffer *pool.Buffer
			if g != b.home.gpu {
				buffer, err = g.Memory().Alloc(values[i].Bytes())
			} else {
				buffer, err = b.home.alloc(&values[i])
			}
			if err == nil {
				*list, b.owned = append(*list, buffer), append(b.owned, buffer)
			}
		}
	}
	add(&b.mirror.inputs, b.InputValues)
	add(&b.mirror.outputs, b.Outputs)
	for i := 0; i < len(b.mirror.inputs) && err == nil; i++ {
		err = g.Write(b.mirror.inputs[i], b.launch.Inputs[i])
	}
	return err
}

// run copies the outputs there and back around a run. Timing, which reads the device's clock, needs neither.
func (m *mirror) run(launch *driver.Launch, run func(*driver.Launch) error) error {
	there := driver.Launch{Scalars: launch.Scalars, Observe: launch.Observe}
	for _, buffer := range m.inputs {
		there.InputHandles = append(there.InputHandles, buffer.Handle)
	}
	for i, buffer := range m.outputs {
		if there.OutputHandles = append(there.OutputHandles, buffer.Handle); launch.Observe == nil {
			if err := m.gpu.Write(buffer, launch.Outputs[i]); err != nil {
				return err
			}
		}
	}
	err := run(&there)
	for i := 0; i < len(m.outputs) && err == nil && launch.Observe == nil; i++ {
		err = m.gpu.Read(launch.Outputs[i], m.outputs[i])
	}
	return err
}
