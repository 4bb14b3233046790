package launch

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/compiler/internal/expr"
	"github.com/gradbook/gradbook/compiler/internal/loop"
	"github.com/gradbook/gradbook/internal/target"
)

// sharedAlignment suits the widest vector that a GPU loads.
const sharedAlignment = 16

// Spread makes a function's body that of one item. A group's work is a row of phases: each is a nest of local loops,
// or what stands between two of those. A barrier parts them, and what passes between them is shared memory.
// Where a phase lacks one of the local loops, only the first item along it works.
func Spread(f *loop.Func, limits target.Limits) error {
	b := f.Builder
	var globals, locals, runs []*expr.Node
	body := f.Body
	for len(body) == 1 && spreadOf(body[0]) == loop.OverGroups {
		l := body[0].(*loop.For)
		globals, runs, body = append(globals, l.Var), append(runs, l.While...), l.Body
	}
	phases := phasesOf(body)
	for _, p := range phases {
		for _, v := range p.vars {
			if i := named(locals, v); i < 0 {
				locals = append(locals, v)
			} else if locals[i].Extent() != v.Extent() {
				return fmt.Errorf("local loops named %v have %d and %d turns", v, locals[i].Extent(), v.Extent())
			}
		}
	}
	groups, groupAt, err := place(b, globals, limits.Groups, expr.GroupSlot)
	if err != nil {
		return fmt.Errorf("its work groups: %w", err)
	}
	items, itemAt, err := place(b, locals, limits.Items, expr.ItemSlot)
	if err != nil {
		return fmt.Errorf("the items of its work groups: %w", err)
	}
	f.Grid = &loop.Grid{Groups: groups, Items: items, SharedBytes: share(f, phases)}

	bind := b.Substitution()
	for i, v := range globals {
		bind.Bind(v, groupAt[i])
	}
	body = nil
	for i, p := range phases {
		for j, v := range locals {
			if own := named(p.vars, v); own >= 0 {
				bind.Bind(p.vars[own], itemAt[j])
			} else {
				p.runs = append(p.runs, b.Below(itemAt[j], 1))
			}
		}
		if i > 0 {
			body = append(body, &loop.Barrier{})
		}
		body = append(body, loop.NewIf(b.All(p.runs...), p.body, nil)...)
	}
	f.Body = loop.Rewrite(loop.NewIf(b.All(runs...), body, nil), bind.Rewrite)
	loop.Visit(f.Body, func(s loop.Stmt) {
		if spreadOf(s) != loop.Serial {
			err = fmt.Errorf("loop %v is global or local, but stands beside or inside other work", s.(*loop.For).Var)
		}
	})
	return err
}

func spreadOf(s loop.Stmt) loop.Spread {
	if l, ok := s.(*loop.For); ok {
		return l.Spread
	}
	return loop.Serial
}

func named(vars []*expr.Node, like *expr.Node) int {
	return slices.IndexFunc(vars, func(v *expr.Node) bool { return v.Name == like.Name })
}

// A phase is the variables, conditions and body of a nest of local loops, of which there may be none.
type phase struct {
	vars, runs []*expr.Node
	body       []loop.Stmt
}

func phasesOf(body []loop.Stmt) []phase {
	var phases []phase
	for _, s := range body {
		p := phase{body: []loop.Stmt{s}}
		for len(p.body) == 1 && spreadOf(p.body[0]) == loop.OverItems {
			l := p.body[0].(*loop.For)
			p = phase{append(p.vars, l.Var), append(p.runs, l.While...), l.Body}
		}
		if last := len(phases) - 1; p.vars == nil && last >= 0 && phases[last].vars == nil {
			phases[last].body = append(phases[last].body, s)
		} else {
			phases = append(phases, p)
		}
	}
	return phases
}

// place fits loops to the dimensions whose places are in the Params from a slot down, and gives each loop's turn.
func place(b *expr.Builder, vars []*expr.Node, limits [3]int, slot int) (extents []int, turns []*expr.Node, err error) {
	var shape []int
	for _, v := range vars {
		shape = append(shape, v.Extent())
	}
	if extents, err = FitLoops(shape, limits); err != nil {
		return nil, nil, err
	}
	if len(extents) == 0 {
		extents = []int{1}
	}
	var places []*expr.Node
	for dimension, extent := range extents {
		places = append(places, b.IndexParam(slot-dimension, extent-1))
	}
	return extents, b.Unravel(b.Ravel(reversed(places), reversed(extents)), shape), nil
}

// share moves the scratch buffers that several phases touch to shared memory, and returns its bytes.
func share(f *loop.Func, phases []phase) (bytes int) {
	users := map[*expr.Buffer]int{}
	for _, p := range phases {
		for _, buffer := range (&loop.Func{Body: p.body}).Buffers() {
			users[buffer]++
		}
	}
	for _, buffer := range f.Buffers() {
		if users[buffer] > 1 && buffer.Space == expr.Scratch {
			buffer.Space, buffer.Slot = expr.Shared, bytes
			bytes += (buffer.Size*buffer.DType.Size() + sharedAlignment - 1) / sharedAlignment * sharedAlignment
		}
	}
	return bytes
}
