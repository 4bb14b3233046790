package opencl

import (
	"cmp"
	"time"
	"unsafe"

	"github.com/gradbook/gradbook/devices/internal/gpu"
	"github.com/gradbook/gradbook/devices/internal/native"
	"github.com/gradbook/gradbook/internal/dtype"
)

// The constants of cl.h for memory and events.
const (
	memReadWrite  = 1
	orderRGBA     = 0x10B5
	channelHalf   = 0x10DD
	channelFloat  = 0x10DE
	objectImage2D = 0x10F1
	blocking      = 1
	commandStart  = 0x1282
	commandEnd    = 0x1283
)

// imageDescription is cl_image_desc.
type imageDescription struct {
	kind                                                  uint32
	width, height, depth, arraySize, rowPitch, slicePitch uintptr
	mipLevels, samples                                    uint32
	buffer                                                uintptr
}

func (b *backend) Alloc(layout gpu.Layout) (uint64, error) {
	if layout.Image == 0 {
		handle, err := create(b.createBuffer, b.context, memReadWrite, uintptr(layout.Bytes), 0)
		return uint64(handle), err
	}
	format := [2]uint32{orderRGBA, channelFloat}
	if dtype.Channel(layout.Image) == dtype.Float16 {
		format[1] = channelHalf
	}
	height, width := dtype.ImageExtent(layout.Image)
	description := imageDescription{kind: objectImage2D, width: uintptr(width), height: uintptr(height)}
	handle, err := create(b.createImage, b.context, memReadWrite, uintptr(unsafe.Pointer(&format)), uintptr(unsafe.Pointer(&description)), 0)
	return uint64(handle), err
}

// Free fails only for a handle that Alloc did not give.
func (b *backend) Free(handle uint64) { _ = call(b.releaseMemObject, uintptr(handle)) }

func (b *backend) Write(to gpu.Memory, from []byte) error {
	return b.transfer(b.writeBuffer, b.writeImage, to, from)
}

func (b *backend) Read(to []byte, from gpu.Memory) error {
	return b.transfer(b.readBuffer, b.readImage, from, to)
}

func (b *backend) transfer(buffer, image native.Func, m gpu.Memory, host []byte) error {
	if m.Image == 0 {
		return call(buffer, b.queue, uintptr(m.Handle), blocking, 0, uintptr(len(host)), uintptr(unsafe.Pointer(&host[0])), 0, 0, 0)
	}
	height, width := dtype.ImageExtent(m.Image)
	origin, region := [3]uintptr{}, [3]uintptr{uintptr(width), uintptr(height), 1}
	return call(image, b.queue, uintptr(m.Handle), blocking, uintptr(unsafe.Pointer(&origin)), uintptr(unsafe.Pointer(&region)), 0, 0,
		uintptr(unsafe.Pointer(&host[0])), 0, 0, 0)
}

func (b *backend) Copy(to, from uint64, bytes int) error {
	return call(b.copyBuffer, b.queue, uintptr(from), uintptr(to), 0, 0, uintptr(bytes), 0, 0, 0)
}

func (b *backend) Finish() error { return call(b.finish, b.queue) }

func (b *backend) Launch(f gpu.Function, args []uint64, groups, items [3]int, timed bool) (gpu.Timer, error) {
	for i := range args {
		if err := call(b.setKernelArg, uintptr(f), uintptr(i), unsafe.Sizeof(args[i]), uintptr(unsafe.Pointer(&args[i]))); err != nil {
			return nil, err
		}
	}
	var sizes [2][3]uintptr // of the whole grid, and of a group
	for i := range items {
		sizes[0][i], sizes[1][i] = uintptr(groups[i]*items[i]), uintptr(items[i])
	}
	var event *uintptr
	if timed {
		event = new(uintptr)
	}
	err := call(b.enqueueNDRangeKernel, b.queue, uintptr(f), uintptr(len(items)), 0,
		uintptr(unsafe.Pointer(&sizes[0])), uintptr(unsafe.Pointer(&sizes[1])), 0, 0, uintptr(unsafe.Pointer(event)))
	if err != nil || !timed {
		return nil, err
	}
	return timer{b.api, *event}, nil
}

type timer struct {
	*api
	event uintptr
}

func (t timer) Elapsed() (time.Duration, error) {
	var start, end time.Duration // in nanoseconds, as OpenCL's are
	err := cmp.Or(
		call(t.getEventProfilingInfo, t.event, commandStart, unsafe.Sizeof(start), uintptr(unsafe.Pointer(&start)), 0),
		call(t.getEventProfilingInfo, t.event, commandEnd, unsafe.Sizeof(end), uintptr(unsafe.Pointer(&end)), 0),
		call(t.releaseEvent, t.event))
	return end - start, err
}
