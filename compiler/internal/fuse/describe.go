package fuse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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
			out.Name, out.Origin, out.HasLoops = n.nameWithNumbers(scalars), n.origin, n.hasLoops()
			for _, arg := range n.args {
				if !arg.isNumber() && !slices.Contains(out.Args, places[arg]) {
					out.Args = append(out.Args, places[arg])
				}
			}
		}
		list = append(list, out)
	}
	return k.group.class.String(), list
}

func (n *node) isNumber() bool { return n.Op == graph.Const || n.Op == graph.Scalar }

// nameWithNumbers reads as "mul 0.5" or "1 div".
func (n *node) nameWithNumbers(scalars []graph.Number) string {
	words := []string{n.operator()}
	for i, arg := range n.args {
		if !arg.isNumber() || !n.Op.IsElementwise() && len(n.args) > 1 { // offsets and keys are not worth reading
			continue
		}
		number := arg.Number
		if arg.Op == graph.Scalar {
			number = scalars[arg.launch]
		}
		text := fmt.Sprint(number.Int())
		if arg.DType.IsFloat() {
			text = strconv.FormatFloat(number.Float(), 'g', 3, 64)
		}
		if i == 0 && len(n.args) > 1 {
			words = slices.Insert(words, 0, text)
		} else {
			words = append(words, text)
		}
	}
	if len(n.args) == 2 && n.args[0] == n.args[1] && n.Op == graph.Mul {
		return "square"
	}
	return strings.Join(words, " ")
}
