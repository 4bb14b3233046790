package chains

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/gputest"
	"github.com/gradbook/gradbook/tensorlib/tensor"
	"github.com/gradbook/gradbook/tests/internal/gpucheck"
)

var (
	count = flag.Int("chains", 0, "how many chains to run on each device; the default is a quick sample")
	first = flag.Int("first", 0, "the seed of the first chain")
	only  = flag.String("device", "", "the one device to test")
)

const (
	quickChains    = 200
	quickGPUChains = 40
	quickCChains   = 16 // each runs a compiler
)

func TestChains(t *testing.T) {
	names := gputest.Or("cpu", "c")
	if *only != "" {
		names = []string{*only}
	}
	for _, device := range names {
		t.Run(device, func(t *testing.T) {
			if _, err := devices.Open(device); err != nil {
				t.Fatal(err)
			}
			chains := *count
			if chains == 0 {
				chains = quickChains
				if device != "cpu" {
					chains = quickCChains
				}
			}
			var next, unstable atomic.Int64
			var workers sync.WaitGroup
			for range runtime.GOMAXPROCS(0) {
				workers.Go(func() {
					for i := int(next.Add(1)); i <= chains; i = int(next.Add(1)) {
						if checkChain(t, uint64(*first+i-1), device) {
							unstable.Add(1)
						}
					}
				})
			}
			workers.Wait()
			t.Logf("%d chains; %d needed a wider tolerance, as rounding moves ref's own answer that far", chains, unstable.Load())
			if unstable.Load() > int64(2+chains/50) {
				t.Errorf("%d of %d chains are too sensitive to rounding to tell anything", unstable.Load(), chains)
			}
		})
	}
}

func TestChainsSuitGPUs(t *testing.T) {
	for i := range cmp.Or(*count, quickGPUChains) {
		c := newChain(uint64(*first+i), "cpu", 0)
		err := gpucheck.Kernels(func() { c.run() })
		// A chain's floats may cancel, and leave nothing but the order of their sum.
		if err != nil && (c.exact || !strings.Contains(err.Error(), "long sum: in its result")) {
			t.Errorf("chain %d: %v\n%s", *first+i, err, c)
		}
	}
}

// noisyRuns is how often ref is disturbed to learn how far rounding can move a result, such as a gradient at a tie.
const noisyRuns = 8

func checkChain(t *testing.T, seed uint64, device string) (unstable bool) {
	c := newChain(seed, "ref", 0)
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("chain %d panicked on %s: %v\n%s", seed, c.device, r, c)
		}
	}()
	want := c.run()
	c = newChain(seed, device, 0)
	for i, got := range c.run() {
		allowed := c.tolerance() * max(1, largest(want[i].values))
		at, gap := widestGap(got.values, want[i].values)
		if gap > allowed && !c.exact {
			unstable = true
			for noise := range uint64(noisyRuns) {
				_, moved := widestGap(newChain(seed, "ref", noise+1).run()[i].values, want[i].values)
				allowed = max(allowed, 2*moved)
			}
		}
		if gap > allowed {
			t.Errorf("chain %d: element %d of %s is %v, want %v\n%s", seed, at, got.name, got.values[at], want[i].values[at], c)
			return false
		}
	}
	return unstable
}

func largest(values []float64) (top float64) {
	for _, v := range values {
		top = max(top, math.Abs(v))
	}
	return top
}

// widestGap counts NaN as infinitely far from anything: no chain makes one.
func widestGap(a, b []float64) (at int, widest float64) {
	for i := range a {
		gap := math.Abs(a[i] - b[i])
		if math.IsNaN(gap) {
			return i, math.Inf(1)
		}
		if gap > widest {
			at, widest = i, gap
		}
	}
	return at, widest
}

// A chain draws its operators and data from a seed alone, so it is the same on each device.
type chain struct {
	*rand.Rand
	device  string
	dtype   tensor.DType
	exact   bool // all arithmetic is on whole numbers, so that devices must agree to the bit
	round   bool // extents are whole vectors and tiles, where otherwise none are
	maxSize int
	noise   *rand.Rand // nil unless each step is disturbed as rounding might
	inputs  []*tensor.Tensor
	earlier []*tensor.Tensor
	log     []string
}

func newChain(seed uint64, device string, noise uint64) *chain {
	c := &chain{Rand: rand.New(rand.NewPCG(seed, 0)), device: device, round: seed%3 == 2}
	c.dtype = oneOf(c, tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float32, tensor.Float64,
		oneOf(c, tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Int32, tensor.Uint32, tensor.Int64))
	c.exact, c.maxSize = !c.dtype.IsFloat(), oneOf(c, 300, 300, 3000, 3000, 3000, 20_000, 20_000, 150_000)
	if noise > 0 {
		c.noise = rand.New(rand.NewPCG(seed, noise))
	}
	return c
}

func oneOf[T any](c *chain, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *chain) String() string { return "\t" + strings.Join(c.log, "\n\t") }

func (c *chain) tolerance() float64 {
	switch {
	case c.exact:
		return 0
	case c.dtype == tensor.Float64:
		return 1e-11
	}
	return 2e-5
}

// extent is at most a limit. Unless it is round, it is a prime or one more than a power of two.
func (c *chain) extent(limit int) int {
	extents := []int{1, 2, 3, 5, 7, 9, 13, 17, 31, 33, 37, 67, 129, 257, 523, 1031}
	if c.round {
		extents = []int{1, 1, 2, 4, 4, 8, 12, 16, 24, 32, 64, 96, 128, 256, 1024}
	}
	return oneOf(c, slices.DeleteFunc(extents, func(extent int) bool { return extent > max(limit, 1) })...)
}

func (c *chain) draw(source *rand.Rand, d tensor.DType, shape []int, element func(*rand.Rand) float64) *tensor.Tensor {
	size := 1
	for _, extent := range shape {
		size *= extent
	}
	values := make([]float64, size)
	for i := range values {
		values[i] = element(source)
	}
	return tensor.New(values).To("ref").Reshape(shape...).Cast(d).To(c.device).Realize()
}

func (c *chain) data(shape ...int) *tensor.Tensor {
	return c.draw(c.Rand, c.dtype, shape, func(r *rand.Rand) float64 {
		if c.exact {
			return float64(r.IntN(19) - 9)
		}
		return 4*r.Float64() - 2
	})
}

// input is data whose gradient is compared.
func (c *chain) input(shape ...int) *tensor.Tensor {
	t := c.data(shape...)
	if !c.exact {
		c.inputs = append(c.inputs, t.RequireGrad())
	}
	return t
}

func (c *chain) indices(below int, shape ...int) *tensor.Tensor {
	return c.draw(c.Rand, tensor.Int64, shape, func(r *rand.Rand) float64 { return float64(r.IntN(below)) })
}

type result struct {
	name   string
	values []float64
}

// run builds the chain, and computes its result, one value on the way and all gradients in one plan.
func (c *chain) run() []result {
	shape, room := make([]int, 1+c.IntN(4)), c.maxSize
	for _, axis := range c.Perm(len(shape)) {
		shape[axis] = c.extent(room)
		room /= shape[axis]
	}
	x := c.input(shape...)
	c.log = append(c.log, fmt.Sprint("x := ", c.dtype, shape))
	for length := 2 + c.IntN(7); len(c.earlier) < length; {
		x = c.extend(x)
	}
	middle := c.IntN(len(c.earlier))
	names, tensors := []string{"the result", fmt.Sprint("the value after step ", middle)}, []*tensor.Tensor{x, c.earlier[middle]}
	if !c.exact {
		x.Mul(c.data(x.Shape()...)).Sum().Backward()
	}
	for i, input := range c.inputs {
		if g := input.Grad(); g != nil {
			names, tensors = append(names, fmt.Sprint("the gradient of input ", i, input.Shape())), append(tensors, g)
		}
	}
	tensor.Realize(tensors...)
	results := make([]result, len(tensors))
	for i, t := range tensors {
		if t.DType() == tensor.Int64 { // a float64 would drop the low bits
			t = t.To("ref").Bitcast(tensor.Uint8)
		}
		results[i] = result{names[i], t.Float64s()}
	}
	return results
}

// extend applies one random step, or returns x if that step does not suit it.
func (c *chain) extend(x *tensor.Tensor) *tensor.Tensor {
	steps := exactSteps
	if !c.exact && c.IntN(2) == 0 {
		steps = floatSteps
	}
	y, text := oneOf(c, steps...)(c, x, c.IntN(x.Rank()))
	if y == nil || y.Size() == 0 || y.Size() > 2*c.maxSize || y.Rank() > 5 {
		return x
	}
	if y = y.Cast(c.dtype); y.Rank() == 0 {
		y = y.Reshape(1)
	}
	if c.noise != nil {
		y = tensor.CustomGrad(c.disturbed(y), func(g *tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{c.disturbed(g)} }, y)
	}
	c.log, c.earlier = append(c.log, fmt.Sprintf("x = %s // %v", text, y.Shape())), append(c.earlier, x)
	return y
}

// disturbed moves each element by a few units in the last place of the tensor's typical element.
func (c *chain) disturbed(x *tensor.Tensor) *tensor.Tensor {
	roundoff := x.Abs().Add(x.Abs().Mean()).Mul(c.tolerance() / 100)
	return x.Add(roundoff.Mul(c.draw(c.noise, c.dtype, x.Shape(), (*rand.Rand).NormFloat64)))
}
