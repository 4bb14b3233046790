package devices_test

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/tensorlib/tensor"
)

// A loop compiles its body once, and then replays it.
func ExampleRecord() {
	x := tensor.Ones(13, 77).Realize()
	recording := devices.Record()
	for i := range 10 {
		x.Mul(i).Tanh().Realize()
	}
	profile := recording.Stop()
	fmt.Println(len(profile.Kernels), "kernel,", profile.Kernels[0].Calls, "calls")
	// Output: 1 kernel, 10 calls
}

func ExampleOpen() {
	device, err := devices.Open("ref")
	if err != nil {
		fmt.Println(err)
		return
	}
	sum := tensor.Arange(5).To(device.Name()).Sum()
	fmt.Println(sum.Item(), "on", sum.Device())
	// Output: 10 on ref
}
