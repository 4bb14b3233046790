package fuse

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/compiler/internal/expr"
	"github.com/gradbook/gradbook/internal/dtype"
	"github.com/gradbook/gradbook/internal/graph"
	"github.com/gradbook/gradbook/internal/plan"
	"github.com/gradbook/gradbook/internal/target"
)

// opGreater is a maximum that may drop NaN. It serves where the NaN reaches the result by another way.
const opGreater = graph.Op(expr.Greater)

// minAttentionQueries is the fewest queries that are worth a vector's lanes.
const minAttentionQueries = 6

// expandProgram copies a program, with its whole operators expanded and its empty operands gone.
// It returns the node of each value.
func expandProgram(p *graph.Program, gpu target.GPU) (*nodes, []*node) {
	g := &nodes{byKey: map[string]*node{}}
	readers := make([]int, len(p.Values))
	for _, v := range p.Values {
		for _, arg := range v.Args {
			readers[arg]++
		}
	}
	for _, position := range p.Outputs {
		readers[position]++
	}
	made := make([]*node, len(p.Values))
	launches := map[graph.Op]int{}
	for i, v := range p.Values {
		args := make([]*node, len(v.Args))
		for j, arg := range v.Args {
			args[j] = made[arg]
		}
		g.origin = ""
		if v.Op != graph.Input && v.Op != graph.Contiguous || !gpu.HoldsImage(v.Image) {
			v.Image = 0
		}
		switch {
		case v.Op == graph.Input || v.Op == graph.Scalar:
			made[i] = g.leaf(v.Operation)
			made[i].launch = launches[v.Op]
			launches[v.Op]++
		case v.Image != 0:
			made[i] = g.leaf(v.Operation, args...)
			made[i].output = slices.Index(p.Outputs, i)
		case v.Op == graph.Permute && readers[v.Args[0]] == 1 && isTransposedProduct(v.Ints, args[0]):
			made[i] = g.matMul(g.transpose(args[0].args[1]), g.transpose(args[0].args[0]))
		default:
			made[i] = g.expandOperator(v.Operation, args)
		}
	}
	g.origin = ""
	for i, position := range p.Outputs {
		switch v := p.Values[position]; {
		case !gpu.HoldsImage(v.Image):
			g.markOutput(made[position], i)
		case v.Op != graph.Contiguous:
			g.imageOutput(made[position], v.Image).output = i
		}
	}
	return g, made
}

func isTransposedProduct(order []int, x *node) bool {
	return x.Op == graph.MatMul && slices.Equal(order, lastTwoSwapped(len(order)))
}

func (g *nodes) markOutput(n *node, number int) {
	if n.size == 0 {
		return
	}
	if n.Op == graph.Reshape {
		n = n.args[0] // the same bytes
	}
	if n.Op == graph.Input || n.Op == graph.Scalar || n.Op == graph.Const || n.output >= 0 {
		n = g.leaf(graph.Operation{Op: graph.Reshape, DType: n.DType, Shape: n.Shape}, n)
	}
	n.output = number
}

// imageOutput adds a copy of n that nothing reads, so that n's readers still fuse with it.
func (g *nodes) imageOutput(n *node, image dtype.DType) *node {
	return g.leaf(graph.Operation{Op: graph.Reshape, DType: n.DType, Shape: n.Shape, Image: image}, n)
}

func (g *nodes) expandOperator(o graph.Operation, args []*node) *node {
	if o.Size() == 0 {
		return g.leaf(graph.Operation{Op: graph.Const, DType: o.DType, Shape: o.Shape}) // no one reads it
	}
	if o.Op == graph.Pipeline {
		return g.pipeline(o, args)
	}
	if n := g.withEmptyOperand(o, args); n != nil {
		return n
	}
	if o.Op >= graph.Conv && o.Op <= graph.CheckIndex {
		g.origin = o.Op.String()
	}
	switch o.Op {
	case graph.Reshape:
		return g.reshape(args[0], o.Shape...)
	case graph.Permute:
		return g.permute(args[0], o.Ints...)
	case graph.Expand:
		return g.expand(args[0], o.Shape)
	case graph.Cast:
		return g.cast(args[0], o.DType)
	case graph.Contiguous:
		if args[0].Op == graph.Input {
			return args[0]
		}
	case graph.Cat:
		args = slices.DeleteFunc(args, func(part *node) bool { return part.size == 0 })
	case graph.Reduce:
		return g.reduceDistinct(graph.Op(o.Ints[0]), args[0], o.Ints[1:])
	case graph.Scan:
		if o.DType == dtype.Bool {
			return g.cast(g.add(graph.Scan, dtype.Uint8, o.Shape, o.Ints, g.cast(args[0], dtype.Uint8)), dtype.Bool)
		}
	case graph.MatMul:
		return g.matMul(args[0], args[1])
	case graph.Conv, graph.ConvInput, graph.ConvWeight:
		return g.convolution(o, args[0], args[1])
	case graph.Softmax, graph.LogSoftmax:
		return g.softmax(args[0], o.Ints[0], o.Op == graph.LogSoftmax)
	case graph.Normalize:
		return g.normalize(args[0], args[1], o.Ints[0] == 1)
	case graph.Attention:
		// Only the tiled kernel skips the part of a key-value cache that is not filled yet.
		queries, skips := o.Shape[len(o.Shape)-2], o.Ints[0] == 1 && o.Shape[len(o.Shape)-1] > 1
		if queries < minAttentionQueries && !skips || args[0].size == 0 {
			return g.attentionByRows(o, args)
		}
	case graph.AttentionGrad:
		return g.attentionGradient(o, args)
	case graph.CheckIndex:
		g.checkIndex(o, args[0])
		return args[0]
	}
	return g.intern(o, args...)
}

// withEmptyOperand gives the value of an operator that has elements though an operand has none, or nil.
func (g *nodes) withEmptyOperand(o graph.Operation, args []*node) *node {
	empty := func(i int) bool { return args[i].size == 0 }
	switch o.Op {
	case graph.Pad:
		if empty(0) {
			return g.expand(args[2], o.Shape)
		}
	case graph.Reduce:
		if empty(0) {
			return g.expand(g.constant(o.DType, expr.IdentityOf(expr.Op(o.Ints[0]), o.DType)), o.Shape)
		}
	case graph.Scatter, graph.Update:
		if empty(2) {
			return args[0]
		}
	case graph.Fold, graph.Gather, graph.Conv, graph.ConvInput, graph.ConvWeight:
		if empty(0) || empty(len(args)-1) {
			return g.expand(g.constant(o.DType, 0), o.Shape)
		}
	case graph.Attention:
		if empty(2) {
			return g.expand(g.constant(o.DType, 0), o.Shape)
		}
	}
	return nil
}

func (g *nodes) softmax(x *node, axis int, logarithm bool) *node {
	shifted := g.apply(graph.Sub, x, g.reduce(opGreater, x, axis))
	weights := g.apply(graph.Exp, shifted)
	total := g.reduce(graph.Add, weights, axis)
	if logarithm {
		return g.apply(graph.Sub, shifted, g.apply(graph.Log, total))
	}
	return g.apply(graph.Mul, weights, g.apply(graph.Div, g.float(x.DType, 1), total))
}

func (g *nodes) normalize(x, epsilon *node, center bool) *node {
	last := len(x.Shape) - 1
	mean := func(v *node) *node {
		return g.apply(graph.Div, g.reduce(graph.Add, v, last), g.float(x.DType, float64(x.Shape[last])))
	}
	if center {
		x = g.apply(graph.Sub, x, mean(x))
	}
	root := g.apply(graph.Sqrt, g.apply(graph.Add, mean(g.apply(graph.Mul, x, x)), epsilon))
	return g.apply(graph.Mul, x, g.apply(graph.Div, g.float(x.DType, 1), root))
}

// attentionByRows is attention for a few queries, whose scores are small enough to store.
func (g *nodes) attentionByRows(o graph.Operation, args []*node) *node {
	q, k, v, scale, reach := args[0], args[1], args[2], args[3], args[4]
	last, never := len(o.Shape)-1, g.float(o.DType, math.Inf(-1))
	scores := g.apply(graph.Mul, g.matMul(q, g.transpose(k)), scale)
	if len(args) > 5 {
		scores = g.apply(graph.Add, scores, args[5])
	}
	if o.Ints[0] == 1 {
		query := g.add(graph.Iota, dtype.Int32, []int{scores.Shape[last-1], 1}, nil)
		key := g.add(graph.Iota, dtype.Int32, scores.Shape[last:], nil)
		visible := g.apply(graph.Le, key, g.apply(graph.Add, query, g.cast(reach, dtype.Int32)))
		scores = g.apply(graph.Where, visible, scores, never)
	}
	zero, peak := g.float(o.DType, 0), g.reduce(opGreater, scores, last)
	weights := g.apply(graph.Exp, g.apply(graph.Sub, scores, g.apply(graph.Where, g.apply(graph.Eq, peak, never), zero, peak)))
	total := g.reduce(graph.Add, weights, last)
	share := g.apply(graph.Where, g.apply(graph.Eq, total, zero), zero, g.apply(graph.Div, g.float(o.DType, 1), total))
	return g.matMul(g.apply(graph.Mul, weights, share), v)
}

// checkIndex adds a result for the device to look at: the largest index that is out of range.
func (g *nodes) checkIndex(o graph.Operation, x *node) {
	low, high := o.Ints[0], o.Ints[1]
	good := g.apply(graph.And, g.apply(graph.Le, g.index(low), x), g.apply(graph.Lt, x, g.index(high)))
	bad := g.apply(graph.Where, good, g.index(plan.NoBadIndex), g.apply(graph.Max, x, g.index(plan.NoBadIndex+1)))
	worst := g.reduce(graph.Max, g.reshape(bad, bad.size), 0)
	if worst.check == nil {
		worst.check = &plan.Check{Label: o.Label, Low: low, High: high}
	}
}
