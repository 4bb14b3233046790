package expr

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/internal/dtype"
	"github.com/gradbook/gradbook/internal/graph"
)

// Apply makes an operator whose type follows from its operands: Bool for a comparison, else that of the last one.
func (b *Builder) Apply(op Op, args ...*Node) *Node {
	t := args[len(args)-1].Type
	if op >= Eq && op <= Le {
		t = dtype.Bool
	}
	return b.ApplyAs(op, t, args...)
}

// ApplyAs makes an operator on data with the result type t. No rule here changes a float's value, NaN and -0 included.
func (b *Builder) ApplyAs(op Op, t dtype.DType, args ...*Node) *Node {
	x := args[0]
	switch {
	case op == Where:
		return b.Where(x, args[1], args[2])
	case op == And && t == dtype.Bool:
		return b.All(x, args[1])
	case op == Or && t == dtype.Bool && x.Op == Const:
		return b.Where(x, x, args[1])
	case op == Or && t == dtype.Bool && args[1].Op == Const:
		return b.Where(args[1], args[1], x)
	case op == Not && t == dtype.Bool && x.Op == Const:
		return b.Bool(x.IsFalse())
	case op == Not && x.Op == NonNeg:
		return b.Less(x.Args[0], b.Index(0))
	case (op == Cast || op == Bitcast || op == Convert) && x.Type == t, op == First && x.Lanes == 1:
		return x
	case op == Bitcast && x.Op == Bitcast && t.Size() >= 4:
		return b.ApplyAs(Bitcast, t, x.Args[0])
	case op == FromIndex && x.Op == Const:
		return b.Integer(t, x.Value)
	case (op == Mul || op == Div) && isOne(args[1]):
		return x
	case op == Mul && isOne(x):
		return args[1]
	}
	return b.intern(Node{Op: op, Type: t}, args...)
}

func isOne(n *Node) bool { return n.IsConst(1) || n.Op == Const && n.Type.IsFloat() && n.Float() == 1 }

// Cast converts data to another dtype.
func (b *Builder) Cast(t dtype.DType, x *Node) *Node { return b.ApplyAs(Cast, t, x) }

// Where picks yes where the condition holds.
func (b *Builder) Where(condition, yes, no *Node) *Node {
	switch {
	case condition.IsTrue() || yes == no:
		return yes
	case condition.IsFalse():
		return no
	case yes.Op == Load && no.Op == Const && no.Value == 0 && condition.Lanes <= yes.Lanes && IsIndexCondition(condition):
		return b.LoadAs(yes.Type, yes.Buffer, yes.Args[0], b.All(yes.Args[1], condition))
	}
	return b.intern(Node{Op: Where, Type: yes.Type}, condition, yes, no)
}

// narrowed is the value of the dtype t that n is a cast of, also where n is padded with zeros, or nil.
func (b *Builder) narrowed(t dtype.DType, n *Node) *Node {
	switch {
	case n.Op == Cast && n.Args[0].Type == t:
		return n.Args[0]
	case n.Op == Const && n.Value == 0:
		return b.Number(t, 0)
	case n.Op == Where:
		if yes, no := b.narrowed(t, n.Args[1]), b.narrowed(t, n.Args[2]); yes != nil && no != nil {
			return b.Where(n.Args[0], yes, no)
		}
	}
	return nil
}

// Halves is two factors as the Float16 or the BFloat16 values that both were widened from, or nil.
func (b *Builder) Halves(x, y *Node) (left, right *Node) {
	for _, t := range []dtype.DType{dtype.Float16, dtype.BFloat16} {
		if left, right = b.narrowed(t, x), b.narrowed(t, y); left != nil && right != nil {
			return left, right
		}
	}
	return nil, nil
}

// Conjuncts lists the conditions that all hold when n does. A true constant has none.
func Conjuncts(n *Node) []*Node { return appendConjuncts(nil, n) }

func appendConjuncts(list []*Node, n *Node) []*Node {
	switch {
	case n.Op == And:
		return appendConjuncts(appendConjuncts(list, n.Args[0]), n.Args[1])
	case n.IsTrue():
		return list
	}
	return append(list, n)
}

// IsIndexCondition reports whether the Bool n only compares indices.
func IsIndexCondition(n *Node) bool {
	return n.Op == NonNeg || n.Op == And && IsIndexCondition(n.Args[0]) && IsIndexCondition(n.Args[1])
}

// All holds where every condition does.
func (b *Builder) All(conditions ...*Node) *Node {
	var parts []*Node
	for _, c := range conditions {
		if c.IsFalse() {
			return c
		}
		if c.Op == And && !IsIndexCondition(c) {
			parts = append(parts, c) // flattening a user's shared conditions could take exponential time
		} else {
			parts = appendConjuncts(parts, c)
		}
	}
	if len(parts) == 0 {
		return b.Bool(true)
	}
	slices.SortFunc(parts, func(x, y *Node) int { return x.ID - y.ID })
	parts = slices.Compact(parts)
	all := parts[0]
	for _, c := range parts[1:] {
		all = b.intern(Node{Op: And, Type: dtype.Bool}, all, c)
	}
	return all
}

// ClampToIndex is the Int32 or Int64 x, clamped to [0, limit], as an index.
func (b *Builder) ClampToIndex(x *Node, limit int) *Node {
	clamped := b.Apply(Min, b.Apply(Max, x, b.Integer(x.Type, 0)), b.Integer(x.Type, int64(limit)))
	return b.toIndex(clamped, int64(limit))
}

func (b *Builder) toIndex(x *Node, limit int64) *Node {
	if limit == 0 {
		return b.Index(0)
	}
	if x.Op == FromIndex && x.Args[0].Min >= math.MinInt32 && x.Args[0].Max <= math.MaxInt32 {
		return x.Args[0]
	}
	return b.intern(Node{Op: ToIndex, Value: limit, Max: limit}, x)
}

// IdentityOf is the value that the combiner Add, Mul, Max, Greater or Min leaves others unchanged with.
func IdentityOf(combiner Op, t dtype.DType) graph.Number {
	zero, one, lowest, highest := graph.Int(0), graph.Int(1), graph.Int(0), graph.Int(1)
	switch unused := 64 - 8*t.Size(); {
	case t.IsFloat():
		one, lowest, highest = graph.Float(1), graph.Float(math.Inf(-1)), graph.Float(math.Inf(1))
	case t.IsUnsigned():
		highest = math.MaxUint64 >> unused
	case t.IsInteger():
		lowest, highest = graph.Int(math.MinInt64>>unused), math.MaxInt64>>unused
	}
	return map[Op]graph.Number{Add: zero, Mul: one, Max: lowest, Greater: lowest, Min: highest}[combiner]
}

// Identity is IdentityOf as a constant.
func (b *Builder) Identity(combiner Op, t dtype.DType) *Node {
	return b.Number(t, IdentityOf(combiner, t))
}

// MaskLoads adds the conditions for its index to every load that could leave its buffer.
func (b *Builder) MaskLoads(conditions func(index *Node) *Node) *Rewriter {
	return b.Rewriter(func(n *Node, args []*Node) *Node {
		if n.Op != Load || InRange(args[0], n.Buffer) {
			return nil
		}
		return b.LoadAs(n.Type, n.Buffer, args[0], b.All(args[1], conditions(args[0])))
	})
}

// InRange reports whether an index's own range keeps it inside a buffer.
func InRange(index *Node, buffer *Buffer) bool {
	return index.Min >= 0 && index.Max < int64(buffer.Size)
}

// Work is about how many simple instructions an operator on data takes.
func (op Op) Work() int {
	switch op {
	case Pow, Sin, Cos:
		return 60
	case FloorDiv, Mod:
		return 40
	case Exp, Exp2, Expm1, Log, Log1p, Atan, Tanh, Erf:
		return 20
	case Div, Sqrt:
		return 10
	}
	return 1
}
