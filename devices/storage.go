package devices

import (
	"errors"

	"github.com/gradbook/gradbook/devices/internal/pool"
	"github.com/gradbook/gradbook/internal/dtype"
	"github.com/gradbook/gradbook/internal/graph"
)

// alloc returns the device's memory for a value, which may be an image.
func (d *Device) alloc(value *graph.Operation) (*pool.Buffer, error) {
	if d.gpu != nil {
		return d.gpu.Alloc(value.Bytes(), value.Image)
	}
	return memory.Alloc(value.Bytes())
}

func (d *Device) copy(to, from *pool.Buffer, bytes int) error {
	if d.gpu != nil {
		return d.gpu.Copy(to, from, bytes)
	}
	copy(to.Bytes, from.Bytes)
	return nil
}

// Upload makes a computed node from what fill writes, which must be every byte: Float32 for an image.
// It is for the tensor package, and no promise.
func (d *Device) Upload(element dtype.DType, shape []int, fill func([]byte)) (*graph.Node, error) {
	value := &graph.NewInput(element, shape, nil).Operation
	buffer, err := d.alloc(value)
	if err != nil {
		return nil, err
	}
	if d.gpu == nil {
		fill(buffer.Bytes)
		return graph.NewInput(element, shape, buffer), nil
	}
	err = staged(value.Bytes(), func(bytes []byte) error {
		fill(bytes)
		return d.gpu.Write(buffer, bytes)
	})
	if err != nil {
		buffer.Free()
		return nil, err
	}
	return graph.NewInput(element, shape, buffer), nil
}

// staged lends some of the host's memory, for a value on its way to or from a GPU.
func staged(bytes int, use func([]byte) error) error {
	host, err := memory.Alloc(bytes)
	if err != nil {
		return err
	}
	defer host.Free()
	return use(host.Bytes)
}

// Read lends the bytes of a computed node to use, which must not change or keep them. It is for the tensor package, and no promise.
func (d *Device) Read(n *graph.Node, use func([]byte)) error {
	buffer, ok := n.Storage().(*pool.Buffer)
	if !ok {
		return errors.New("the value has not been computed")
	}
	if err := buffer.Pin(); err != nil {
		return err
	}
	defer buffer.Unpin()
	if d.gpu == nil {
		use(buffer.Bytes)
		return nil
	}
	return staged(n.Bytes(), func(bytes []byte) error {
		err := d.gpu.Read(bytes, buffer)
		if err == nil {
			use(bytes)
		}
		return err
	})
}

// Free gives back the memory of a computed node, which cannot be read afterwards. It is for the tensor package, and no promise.
func (d *Device) Free(n *graph.Node) {
	if buffer, ok := n.Storage().(*pool.Buffer); ok {
		buffer.Free()
	}
}
