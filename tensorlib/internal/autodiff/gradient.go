package autodiff

import (
	"cmp"
	"slices"

	"github.com/gradbook/gradbook/internal/graph"
)

// A piece is the gradient of a slice. Padding each piece to the whole and adding them up would take time that is
// quadratic in their number, as for the steps of a sequence, so pieces that lie apart are joined instead.
type piece struct {
	axis     int
	offset   *Value
	gradient *Value
}

func (p piece) start() int { return int(p.offset.Number.Int()) }

// manyPieces are worth joining across gaps, although the plan then depends on where those are.
const manyPieces = 8

func (e *entry) hasGradient() bool { return e.gradient != nil || e.pieces != nil }

// add adds to the gradient, which is never an image.
func (e *entry) add(part *Value) {
	if part = part.Convert(part.DType).On(e.record.Device); e.gradient != nil {
		part = e.gradient.Add(part)
	}
	e.gradient = part
}

// assemble adds the pieces to the gradient.
func (e *entry) assemble() {
	pieces, shape := e.pieces, e.record.Shape
	e.pieces = nil
	if len(pieces) > 1 {
		if whole := joined(slices.Clone(pieces), shape); whole != nil {
			e.add(whole)
			return
		}
	}
	for _, p := range pieces {
		e.add(p.gradient.Spread(p.axis, p.offset, shape[p.axis], 1, p.gradient.Const(0)))
	}
}

// joined returns nil if the pieces do not lend themselves to it.
func joined(pieces []piece, shape []int) *Value {
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.start(), b.start()) })
	var parts []*Value
	axis, end, gaps := pieces[0].axis, 0, false
	fillTo := func(start int) {
		if start > end {
			parts, gaps = append(parts, Zeros(pieces[0].gradient.DType, Resized(shape, axis, start-end))), true
		}
	}
	for _, p := range pieces {
		if p.axis != axis || p.start() < end {
			return nil
		}
		fillTo(p.start())
		parts, end = append(parts, p.gradient), p.start()+p.gradient.Dim(axis)
	}
	if fillTo(shape[axis]); gaps && len(pieces) < manyPieces {
		return nil
	}
	return Cat(axis, parts...)
}

// lastGradient needs the record's lock. The user may have assigned to the handle, or freed it.
func (r *record) lastGradient() *Value {
	if r.gradient != nil {
		if g := r.gradient.Load(); g != nil {
			return g.Detach()
		}
	}
	return nil
}

func (r *record) collected() (collects bool, gradient *Value) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.collects, r.lastGradient()
}

func (r *record) accumulate(g *Value, pass *effect) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if earlier := r.lastGradient(); earlier != nil {
		g = earlier.Add(g)
	}
	g = g.copy()
	g.pending, g.eager = pass, true
	pass.change(func() { pass.gradients = append(pass.gradients, g.Node) })
	r.gradient = holding(g)
}

// Gradient holds what Backward has left for v, or is nil. Using it computes all the gradients of that pass.
func (v *Value) Gradient() *Handle {
	if v.tape == nil {
		return nil
	}
	v.tape.mutex.Lock()
	defer v.tape.mutex.Unlock()
	if v.tape.lastGradient() == nil {
		return nil
	}
	return v.tape.gradient
}

// GradientForStep is the gradient for a Commit to compute, which need not store it, or nil.
func (v *Value) GradientForStep() *Value {
	if v.tape != nil {
		if _, g := v.tape.collected(); g != nil {
			return g.Deferred()
		}
	}
	return nil
}

// SetGradient replaces the gradient of a value that is on the tape. It may be nil.
func (v *Value) SetGradient(g *Value) {
	var h *Handle
	if g != nil {
		g = g.copy()
		g.tape, g.eager, g.deferred = nil, true, false
		h = holding(g)
	}
	v.tape.mutex.Lock()
	defer v.tape.mutex.Unlock()
	v.tape.gradient = h
}

// Include has any plan that computes something from v's gradient also store another value.
func (v *Value) Include(other *Value) {
	if g := v.GradientForStep(); g != nil && other.Device == g.Device && !other.Computed() {
		g.pending = &effect{nodes: []*graph.Node{other.Node}, also: [2]*effect{g.pending, other.pending}}
		v.SetGradient(g)
	}
}
