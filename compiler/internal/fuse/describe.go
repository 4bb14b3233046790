package fuse

import (
	"slices"
	"strconv"

	"github.com/gradbook/gradbook/internal/anatomy"
	"github.com/gradbook/gradbook/internal/graph"
	"github.com/gradbook/gradbook/internal/plan"
)

// Describe gives the class of the i-th kernel, and the nodes that it reads or works out. Scalars are the launch's.
func (f *Fusion) Describe(i int, scalars []graph.Number) (class string, list []anatomy.Node) {
	k := &kernel{group: f.groups[i]}
	reached, seen := slices.Clone(k.group.members), map[*node]bool{}
	for next := 0; next < len(reached); next++ {
		for _, arg := range reached[next].args {
			if !seen[arg] && !k.inMemory(reached[next]) && !arg.isNumber() && arg.group != k.group {
				seen[arg], reached = true, append(reached, arg)
			}
		}
	}
	slices.SortFunc(reached, func(a, b *node) int { return a.id - b.id })
	places := map[*node]int{}
	for place, n := range reached {
		places[n] = place
		out := anatomy.Node{DType: n.DType, Shape: n.Shape}
		if n.memory != nil {
			out.Value = n.memory.String()
		} else if n.Op == graph.Input {
			out.Value = plan.Arg{Source: plan.Input, Index: n.launch}.String()
		}
		if !k.inMemory(n) {
			out.Name, out.Origin, out.HasLoops = n.operator(), n.origin, n.hasLoops()
			for _, arg := range n.args {
				if !arg.isNumber() {
					out.Args, out.Numbers = append(out.Args, places[arg]), append(out.Numbers, "")
				} else if n.Op.IsElementwise() || len(n.args) == 1 { // offsets and keys are not worth reading
					out.Numbers = append(out.Numbers, arg.text(scalars))
				}
			}
		}
		list = append(list, out)
	}
	return k.group.class.String(), list
}

func (n *node) isNumber() bool { return n.Op == graph.Const || n.Op == graph.Scalar }

func (n *node) text(scalars []graph.Number) string {
	number := n.Number
	if n.Op == graph.Scalar {
		number = scalars[n.launch]
	}
	if n.DType.IsFloat() {
		return strconv.FormatFloat(number.Float(), 'g', 3, 64)
	}
	return strconv.FormatFloat(float64(number.Int()), 'g', 6, 64)
}
