// Package gpu tests the GPUs' code and devices. The tests that need a device run on the one that GRADBOOK_TEST_GPU
// names. test_rigs.py runs them, and the other suites of generated code, on each that this machine can provide.
package gpu
