// Package gputest points tests at a GPU. It is only for tests.
package gputest

import "os"

// Setting names the device that the tests of generated code run on, in place of the CPU's devices.
const Setting = "GRADBOOK_TEST_GPU"

// Or lists the device that Setting names, or else some others.
func Or(devices ...string) []string {
	if name := os.Getenv(Setting); name != "" {
		return []string{name}
	}
	return devices
}
