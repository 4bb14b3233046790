// Package expr holds the expressions of one kernel. They are interned, so equal expressions are one pointer, and
// they are simplified as they are built. Every index has a value range.
//
// An expression is a vector when it depends on a Lane; its scalar operands then count for every lane.
package expr

import (
	"github.com/gradbook/gradbook/internal/dtype"
	"github.com/gradbook/gradbook/internal/graph"
)

// Index is the type of loop variables and offsets: an integer that never overflows.
const Index dtype.DType = 0

// Op is what a node computes.
type Op uint8

// The graph's elementwise operators, with their meaning there.
const (
	Cast     = Op(graph.Cast)
	Bitcast  = Op(graph.Bitcast)
	Neg      = Op(graph.Neg)
	Abs      = Op(graph.Abs)
	Not      = Op(graph.Not)
	Sqrt     = Op(graph.Sqrt)
	Exp      = Op(graph.Exp)
	Exp2     = Op(graph.Exp2)
	Expm1    = Op(graph.Expm1)
	Log      = Op(graph.Log)
	Log1p    = Op(graph.Log1p)
	Sin      = Op(graph.Sin)
	Cos      = Op(graph.Cos)
	Atan     = Op(graph.Atan)
	Tanh     = Op(graph.Tanh)
	Erf      = Op(graph.Erf)
	Floor    = Op(graph.Floor)
	Ceil     = Op(graph.Ceil)
	Round    = Op(graph.Round)
	Trunc    = Op(graph.Trunc)
	Add      = Op(graph.Add)
	Sub      = Op(graph.Sub)
	Mul      = Op(graph.Mul)
	Div      = Op(graph.Div)
	Pow      = Op(graph.Pow)
	FloorDiv = Op(graph.FloorDiv)
	Mod      = Op(graph.Mod)
	Max      = Op(graph.Max)
	Min      = Op(graph.Min)
	And      = Op(graph.And)
	Or       = Op(graph.Or)
	Xor      = Op(graph.Xor)
	Shl      = Op(graph.Shl)
	Shr      = Op(graph.Shr)
	Eq       = Op(graph.Eq)
	Ne       = Op(graph.Ne)
	Lt       = Op(graph.Lt)
	Le       = Op(graph.Le)
	Where    = Op(graph.Where)
)

// Leaves, indices and memory.
const (
	// Const is Value: an index, or a graph.Number.
	Const Op = iota + 128
	// Var is a loop variable.
	Var
	// Lane is the index 0, 1, … Lanes-1 of a vector's lanes.
	Lane
	// Param is the launch argument in slot Value, which holds it as Type stands in memory.
	Param
	// Sum is the index Value + Σ Coefs[i]·Args[i]. No operand is a Sum or a Const.
	Sum
	// Quot and Rem divide an index by Value > 0, and round toward minus infinity.
	Quot
	Rem
	// NonNeg is the Bool "this index is at least 0".
	NonNeg
	// ToIndex is an Int32 or Int64 that is known to lie in [0, Value], as an index.
	ToIndex
	// FromIndex is an index as an Int64, or cut to an Int32.
	FromIndex
	// Call is the element of a stage's Buffer at the coordinates Args. It becomes a Load once storage is laid out.
	Call
	// Load(index, mask) is an element of Buffer, or zero bits where the mask is off.
	Load
	// LoadQuads(index) has, in its i-th four lanes, the elements of Buffer from the scalar index plus Coefs[i] on.
	LoadQuads
	// Shuffle has in lane i the lane Coefs[i] of its one or two operands in a row, or anything for -1.
	Shuffle
	// First is lane 0 of its operand, as a scalar.
	First
	// FMA is Args[0]·Args[1] + Args[2] for Float32 and Float64, rounded once.
	FMA
)

// Machine operators, which mean what their namesakes in package linear mean.
const (
	Convert Op = iota + FMA + 1
	FromHalf
	ToHalf
	Lesser  // linear.Min
	Greater // linear.Max
	ShiftLeft
	ShiftRight
	ShiftRightUnsigned
	Quo
	QuoUnsigned
)

// Node is an expression. It never changes.
type Node struct {
	Op    Op
	Type  dtype.DType
	Lanes int // 1 for a scalar
	Args  []*Node
	Value int64
	Coefs []int64
	// Buffer is what a Call or a load reads.
	Buffer *Buffer
	// Name is a Var's.
	Name string
	// Min and Max bound an index.
	Min, Max int64
	// ID numbers the nodes of a Builder from 0, operands first.
	ID int

	vars uint64 // a bit for each Var below; several variables may share one
	hash uint64
}

// Space is where a buffer lives.
type Space uint8

// The spaces.
const (
	// Global memory comes as a launch argument, in slot Slot.
	Global Space = iota
	// Scratch memory belongs to one thread, and starts Slot bytes into its area.
	Scratch
	// Register is one value of Size lanes, which is read and written whole.
	Register
	// Shared memory belongs to a GPU's work group, and starts Slot bytes into its area.
	Shared
)

// The slots of the Params that say where in a GPU's grid an item is: the one for x, with y and z below it.
const (
	GroupSlot = -3
	ItemSlot  = -6
)

// Buffer is an array of elements.
type Buffer struct {
	Name  string
	DType dtype.DType
	Size  int
	Space Space
	Slot  int
	// Image is the dtype of the image object that holds a Global buffer's Float32 elements, or zero.
	Image dtype.DType
}

// IsConst reports whether n is the constant index, integer or Bool v.
func (n *Node) IsConst(v int64) bool { return n.Op == Const && n.Value == v && !n.Type.IsFloat() }

// IsTrue reports whether the Bool n is known to hold.
func (n *Node) IsTrue() bool { return n.IsConst(1) }

// IsFalse reports whether the Bool n is known not to hold.
func (n *Node) IsFalse() bool { return n.IsConst(0) }

// Float is the value of a float constant.
func (n *Node) Float() float64 { return graph.Number(n.Value).Float() }

// Extent is the number of values that a variable takes.
func (n *Node) Extent() int { return int(n.Max - n.Min + 1) }
