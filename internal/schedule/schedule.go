// Package schedule is the one form that says how a kernel's stages are looped, stored and placed.
// A schedule changes the order of the work, and with it the rounding of sums, but never what is computed.
package schedule

import (
	"fmt"
	"strings"
)

// Kind is what a directive does. Loops and axes are listed outermost first.
type Kind uint8

// The directives, each with its Names and N.
const (
	// Split(loop, outer, inner), N, makes two loops, of which the inner has N turns. N need not divide.
	Split Kind = iota
	// Fuse(outer, inner, fused) makes one loop of two neighbours.
	Fuse
	// Reorder(loops…) puts these loops, in this order, in the places that they hold.
	Reorder
	// Parallel(loop) shares the outermost loop of a root stage among threads. In a pipeline it may be any loop of one.
	Parallel
	// Vectorize(loop) runs the innermost loop in the lanes of a vector. In a pipeline it may be any loop, of any extent.
	Vectorize
	// Unroll(loop) writes out every turn.
	Unroll
	// ComputeAt(host, loop) computes, in each turn of the host's loop, the box of the stage that the turn reads.
	// It comes after the loops of the stage's readers are settled, and before the stage's own are touched.
	ComputeAt
	// ComputeWith(host, loop) computes, in each turn, the same range of the first axis as the host does.
	ComputeWith
	// Follow makes the loops of the stage's only reader its axes.
	Follow
	// Pack(name), N, stages factor N of a product in a new stage, whose axes are the loops that the factor uses.
	Pack
	// Factor(name, loops…) moves a reduction into a new stage, but for these loops, which become axes there.
	Factor
	// ReorderStorage(axes…) puts these axes, in this order, in the places that they hold in memory.
	ReorderStorage
	// Prefetch(loop, buffer), N, asks in each turn for the element N past the stage's own row-major position.
	Prefetch
	// Global(loop) gives each turn of one of a root stage's outermost loops to a work group of a GPU.
	Global
	// Local(loop) gives each turn of a loop over results to an item of a work group.
	// Loops of one name, in any stage, run on the same items.
	Local
	// ComputeInline replaces each read of the stage by its expression. It comes before all other directives.
	ComputeInline
	// StoreAt(host, loop) keeps the stage's values through a turn of a loop around the one that computes it, so
	// that a box which slides is only computed where it is new. It comes right after ComputeAt.
	StoreAt
	// StoreRoot is StoreAt outside all loops.
	StoreRoot
	// FactorScan(name, loop), N, makes the turns of a scan's outer loop independent: new stages total each turn, and
	// then all turns before it, with at most N terms to a sum.
	FactorScan
	// TensorCore(loop) gives 16 terms of a sum of products to the warp's tensor core. Inside it are two unrolled loops
	// of two turns, and the innermost local loops have 8 and 4.
	TensorCore
)

func (k Kind) String() string {
	return [...]string{"Split", "Fuse", "Reorder", "Parallel", "Vectorize", "Unroll", "ComputeAt", "ComputeWith",
		"Follow", "Pack", "Factor", "ReorderStorage", "Prefetch", "Global", "Local", "ComputeInline", "StoreAt", "StoreRoot",
		"FactorScan", "TensorCore"}[k]
}

// Directive is one step of a schedule.
type Directive struct {
	Kind  Kind
	Stage string
	Names []string
	N     int
}

func (d Directive) String() string {
	args := strings.Join(d.Names, ", ")
	if d.Kind == Split || d.Kind == Pack || d.Kind == Prefetch || d.Kind == FactorScan {
		args += fmt.Sprint(", ", d.N)
	}
	return fmt.Sprintf("%s.%v(%s)", d.Stage, d.Kind, args)
}

// Schedule is applied in order.
type Schedule []Directive

func (s Schedule) String() string {
	var text strings.Builder
	for _, d := range s {
		text.WriteString(d.String() + "\n")
	}
	return text.String()
}
