package lower

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/compiler/internal/expr"
	"github.com/gradbook/gradbook/compiler/internal/stage"
)

// factorScan starts each chunk of a scan, which is a turn of the outer of its two loops, from the total before it.
func (n *Nest) factorScan(s *Stage, name, chunkName string, radix int) error {
	loops, err := n.openLoops(s, []string{chunkName})
	if err != nil {
		return err
	}
	steps := slices.DeleteFunc(slices.Clone(s.Loops), func(l *Loop) bool { return !l.Reduction })
	if !s.Running || len(steps) != 2 || steps[0] != loops[0] || radix < 2 {
		return fmt.Errorf("%s is not the outer of a scan's two loops, or a sum would have fewer than 2 terms", chunkName)
	}
	value := s.Values[0].Expr
	totals, err := n.extract(s, name, value)
	if err != nil {
		return err
	}
	steps[0].Reduction = false
	pure := slices.DeleteFunc(slices.Clone(s.Loops), func(l *Loop) bool { return l.Reduction })
	totals.Combiner, totals.bounds = s.Combiner, slices.Clone(s.bounds)
	call := n.detach(totals, s, nil, pure, []*expr.Node{steps[1].Var})
	before := n.totalBefore(s, totals, slices.Index(pure, steps[0]), radix)
	first := n.b.Apply(s.Combiner, n.b.Call(before, call.Args...), value)
	s.Values[0].Expr = n.b.Where(n.b.Below(n.b.IndexOf(steps[1].Var), 1), first, value)
	return nil
}

// totalBefore adds, ahead of a reader, a stage that has at each point the total of the earlier ones along an axis
// of another. Past radix points it adds up the point's own block, after the total of the earlier blocks.
func (n *Nest) totalBefore(reader, source *Stage, along, radix int) *expr.Buffer {
	b, buffer, extent := n.b, source.Values[0].Buffer, source.axes[along].extent
	identity := b.Identity(source.Combiner, buffer.DType)
	type termFunc func(own, j *expr.Node, read func(*expr.Buffer, *expr.Node) *expr.Node) *expr.Node
	add := func(name string, points int, term termFunc) *Stage {
		def := &stage.Stage{Name: name, Over: []*expr.Node{b.Var("j", min(extent, radix))}, Combiner: source.Combiner}
		var at []*expr.Node
		for i, a := range source.axes {
			if i == along {
				a.extent = points
			}
			def.Axes = append(def.Axes, b.Var(a.name, a.extent))
			at = append(at, b.IndexOf(def.Axes[i]))
		}
		value := term(at[along], b.IndexOf(def.Over[0]), func(from *expr.Buffer, position *expr.Node) *expr.Node {
			return b.Call(from, slices.Replace(slices.Clone(at), along, along+1, position)...)
		})
		def.Values = []stage.Value{{Expr: value, Buffer: &expr.Buffer{Name: name, DType: buffer.DType}}}
		s := n.newStage(def)
		n.stages = slices.Insert(n.stages, slices.Index(n.stages, reader), s)
		return s
	}
	var earlierBlocks *expr.Buffer
	if extent > radix {
		blocks := add(source.Name+"_blocks", (extent+radix-1)/radix, func(own, j *expr.Node, read func(*expr.Buffer, *expr.Node) *expr.Node) *expr.Node {
			position := b.MulAdd(own, radix, j)
			return b.Where(b.Below(position, extent), read(buffer, position), identity)
		})
		earlierBlocks = n.totalBefore(reader, blocks, along, radix)
	}
	return add(source.Name+"_before", extent, func(own, j *expr.Node, read func(*expr.Buffer, *expr.Node) *expr.Node) *expr.Node {
		block, rest := b.Quot(own, radix), identity
		if earlierBlocks != nil { // no point adds the last of its block, so that term is free
			rest = b.Where(b.Below(j, radix-1), identity, read(earlierBlocks, block))
		}
		return b.Where(b.Less(j, b.Rem(own, radix)), read(buffer, b.MulAdd(block, radix, j)), rest)
	}).Values[0].Buffer
}
