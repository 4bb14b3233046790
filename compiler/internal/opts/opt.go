// Package opts steers a kernel by Opts, each of which takes a part off one axis and says how that part runs.
// It checks them against the kernel's axes, and translates them into directives.
package opts

import "fmt"

// Op is what an Opt does. Package compiler documents each.
type Op uint8

// The Ops.
const (
	Upcast Op = iota + 1
	Unroll
	Local
	Group
	GroupTop
	PadTo
	Swap
	Thread
	TC
)

func (op Op) String() string {
	if op < Upcast || op > TC {
		return "Opt"
	}
	return [...]string{"Upcast", "Unroll", "Local", "Group", "GroupTop", "PadTo", "Swap", "Thread", "TC"}[op-Upcast]
}

func (op Op) takesTerms() bool { return op == Unroll || op == Group || op == GroupTop }

func (op Op) needsGPU() bool { return op == Local || op == Group || op == GroupTop }

// Opt is one step. With no Stage it is for the last one. The Amount of a Swap is its other axis.
type Opt struct {
	Op           Op
	Stage        string
	Axis, Amount int
}

func (o Opt) String() string {
	text := fmt.Sprintf("%v(%d, %d)", o.Op, o.Axis, o.Amount)
	if o.Op == TC {
		text = "TC()"
	}
	if o.Stage != "" {
		text += fmt.Sprintf(".On(%q)", o.Stage)
	}
	return text
}
