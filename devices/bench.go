package devices

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gradbook/gradbook/compiler"
	"github.com/gradbook/gradbook/devices/internal/cpu"
	"github.com/gradbook/gradbook/devices/internal/driver"
	"github.com/gradbook/gradbook/devices/internal/match"
	"github.com/gradbook/gradbook/devices/internal/pool"
	"github.com/gradbook/gradbook/internal/interrupt"
	"github.com/gradbook/gradbook/internal/plan"
	"github.com/gradbook/gradbook/internal/target"
	"github.com/gradbook/gradbook/internal/trial"
)

// A loader is a driver that runs compiled plans.
type loader interface {
	Target() target.Target
	Load(context.Context, *plan.Plan) (driver.Executable, error)
}

// A bench is the memory on which the trials of one kernel run, with what the kernels before it have left there.
type bench struct {
	*trial.Setting
	ctx  context.Context
	home *Device
	// driver is nil if this machine cannot run the target's code.
	driver loader
	mirror *mirror // if that is a GPU's
	launch driver.Launch
	pinned []*pool.Buffer
	owned  []*pool.Buffer
	wanted [][]byte // for each of Written
}

func newBench(p *compiler.Program) (*bench, *trial.Trial, error) {
	ctx := interrupt.Context()
	t, err := compiler.NewTrial(p)
	if err != nil {
		return nil, nil, err
	}
	b := &bench{Setting: t.Setting, ctx: ctx}
	if err := b.open(); err != nil {
		b.close()
		return nil, nil, err
	}
	return b, t, nil
}

func (b *bench) open() (err error) {
	if b.home, err = Open(b.Device); err != nil {
		return err
	}
	b.launch.Scalars = b.Scalars
	for i, storage := range b.Inputs {
		if err := b.addInput(storage.(*pool.Buffer), b.InputValues[i].Bytes()); err != nil {
			return err
		}
	}
	for _, value := range b.Outputs {
		bytes, err := b.alloc(value.Bytes())
		if err != nil {
			return err
		}
		b.launch.Outputs = append(b.launch.Outputs, bytes)
	}
	if !b.Target.OnGPU() {
		b.driver = driverFor(b.home, b.Target)
	} else if g := gpuFor(b.home, b.Target); g != nil {
		if b.driver, err = g, b.newMirror(g); err != nil {
			return err
		}
	}
	before, err := b.Before(b.ctx)
	if err != nil {
		return err
	}
	run, err := b.load(before)
	if err != nil {
		return err
	}
	return run()
}

func (b *bench) alloc(bytes int) ([]byte, error) {
	buffer, err := memory.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	b.owned = append(b.owned, buffer)
	return buffer.Bytes, nil
}

// addInput has an input in the host's memory.
func (b *bench) addInput(buffer *pool.Buffer, size int) error {
	if err := buffer.Pin(); err != nil {
		return err
	}
	b.pinned = append(b.pinned, buffer)
	if b.home.gpu == nil {
		b.launch.Inputs = append(b.launch.Inputs, buffer.Bytes)
		return nil
	}
	bytes, err := b.alloc(size)
	if err != nil {
		return err
	}
	b.launch.Inputs = append(b.launch.Inputs, bytes)
	return b.home.gpu.Read(bytes, buffer)
}

// driverFor finds the driver that runs a CPU's code, or nil. The device ref runs none.
func driverFor(home *Device, t target.Target) loader {
	if _, compiles := home.driver.(loader); !compiles {
		return nil
	}
	for _, name := range []string{home.name, "cpu", "c"} {
		if d, err := Open(name); err == nil {
			if drv, ok := d.driver.(*cpu.Driver); ok && drv.Target().Format == t.Format && drv.Target().ISA >= t.ISA {
				return drv
			}
		}
	}
	return nil
}

func (b *bench) close() {
	for _, buffer := range b.pinned {
		buffer.Unpin()
	}
	for _, buffer := range b.owned {
		buffer.Free()
	}
}

func (b *bench) requireCode(t *trial.Trial) error {
	switch {
	case t.NeedsInterpreter:
		return fmt.Errorf("%s has work groups, so it runs on the interpreter, whose time says nothing", b.Name)
	case b.driver == nil && b.Target.OnGPU():
		return fmt.Errorf("the device %s finds no GPU for %s, so that runs on the interpreter, whose time says nothing", b.Device, b.Name)
	case b.driver == nil:
		return fmt.Errorf("the device %s cannot run %v code, so %s runs on the interpreter, whose time says nothing", b.Device, b.Target.ISA, b.Name)
	}
	return nil
}

// load returns what runs a trial: its code if it can, and else the interpreter.
func (b *bench) load(t *trial.Trial) (func() error, error) {
	if b.requireCode(t) != nil {
		return b.interpreter(t, len(t.Passes)-1), nil
	}
	executable, err := b.driver.Load(b.ctx, t.Plan)
	run := func(launch *driver.Launch) error { return executable.Run(b.ctx, launch) }
	if b.mirror != nil {
		return func() error { return b.mirror.run(&b.launch, run) }, err
	}
	return func() error { return run(&b.launch) }, err
}

func (b *bench) interpreter(t *trial.Trial, pass int) func() error {
	return func() error { return cpu.Interpret(b.ctx, t, pass, memory, &b.launch) }
}

// time is the shortest of the runs that start within a budget.
func (b *bench) time(run func() error, budget time.Duration) (time.Duration, error) {
	shortest := time.Duration(math.MaxInt64)
	b.launch.Observe = func(t driver.Timing) { shortest = min(shortest, max(t.Elapsed, 1)) }
	defer func() { b.launch.Observe = nil }()
	for start := time.Now(); ; {
		if err := run(); err != nil || time.Since(start) >= budget {
			return shortest, err
		}
	}
}

// expect keeps the values of a run for others to be compared with.
func (b *bench) expect(run func() error) error {
	if err := run(); err != nil {
		return err
	}
	for _, i := range b.Written {
		b.wanted = append(b.wanted, slices.Clone(b.launch.Outputs[i]))
	}
	return nil
}

// compare checks the values of a run. It spoils the outputs first, so that an element that is left out shows.
func (b *bench) compare(run func() error) error {
	for j, i := range b.Written {
		match.Spoil(b.Outputs[i].DType, b.launch.Outputs[i], b.wanted[j])
	}
	if err := run(); err != nil {
		return err
	}
	for j, i := range b.Written {
		if err := match.Values(b.Outputs[i].DType, b.launch.Outputs[i], b.wanted[j]); err != nil {
			return fmt.Errorf("in its result %d, %w", j, err)
		}
	}
	return nil
}

func (b *bench) blame(verdict string, err error) error {
	if err == nil || b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return fmt.Errorf("the kernel %s %s: %w", b.Name, verdict, err)
}
