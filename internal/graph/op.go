package graph

// Op is what a node computes. The comments here are the contract that every device meets.
//
// No operator converts implicitly: operands have the node's dtype unless its comment says otherwise, and
// reductions, scans and contractions accumulate in that dtype, in an order that the device chooses.
// Integers wrap. Float16 and BFloat16 compute in float32 and round each operator's result.
// Axes are never negative. Any extent may be zero.
type Op uint8

// Leaves.
const (
	// Input is a value that exists in a device's memory.
	Input Op = iota + 1
	// Scalar is a zero-dimensional launch argument: its Number is no part of a plan's key.
	Scalar
	// Const is a zero-dimensional Number that is compiled in.
	Const
	// Iota is 0, 1, 2, … in row-major order, as Int32 or Int64.
	Iota
	// Random is Uint32 bits. Args are two zero-dimensional Uint32 key words. Element i is the exclusive or of
	// the two words of Threefry-2x32 with 20 rounds, at the counter (low half of i, high half of i).
	Random
)

// Elementwise operators. Operands broadcast to the node's shape as in NumPy.
const (
	// Cast converts any dtype. A float becomes an integer by truncating to Int64 (NaN gives 0, and the rest
	// saturates; for Uint64 the range is that of Uint64) and wrapping. Bool is "not zero".
	// A cast to Float16 or BFloat16 goes through Float32.
	Cast Op = iota + Random + 1
	// Bitcast reads the bits of another dtype of the same size. Neither is Bool.
	Bitcast
	Neg // numbers
	Abs // numbers
	Not // Bool and integers

	// Sqrt to Trunc take floats. Round goes to the even neighbour on a tie.
	Sqrt
	Exp
	Exp2
	Expm1
	Log
	Log1p
	Sin
	Cos
	Atan
	Tanh
	Erf
	Floor
	Ceil
	Round
	Trunc

	Add // numbers
	Sub // numbers
	Mul // numbers
	Div // floats
	Pow // floats, with the special cases of Go's math.Pow
	// FloorDiv and Mod take integers and round toward minus infinity. x/0 is 0 and x mod 0 is x.
	FloorDiv
	Mod
	// Max and Min take any dtype, and give NaN if either operand is NaN.
	Max
	Min
	And // Bool and integers
	Or  // Bool and integers
	Xor // Bool and integers
	// Shl and Shr take integers. A count that is negative or past the width shifts every bit out.
	Shl
	Shr

	// Eq to Le compare two operands of one dtype and give Bool.
	Eq
	Ne
	Lt
	Le

	// Where(condition, a, b) picks a where the Bool condition holds.
	Where
)

// Views. An offset is an Int64 Scalar or Const, which the caller has checked to be in range.
const (
	// Reshape keeps the row-major order.
	Reshape Op = iota + Where + 1
	// Permute has Ints[i] as the operand's axis that becomes axis i.
	Permute
	// Expand broadcasts its operand to the node's shape.
	Expand
	// Slice(x, offset), Ints{axis, step}: out[i] = x[offset + i*step], with step ≥ 1.
	Slice
	// Pad(x, offset, fill), Ints{axis, step}: out[offset + i*step] = x[i], and the zero-dimensional fill elsewhere.
	Pad
	// Flip reverses the axes in Ints.
	Flip
	// Cat, Ints{axis}, joins its operands.
	Cat
	// Unfold, Ints{axis, step, dilation}, appends a last axis: out[…, w, …, j] = x[…, w*step + j*dilation, …].
	Unfold
	// Fold, Ints{axis, step, dilation}, is the adjoint of Unfold: it drops the last axis and sums what overlaps.
	Fold
	// Contiguous is its operand, stored: nothing fuses across it. If it is an image, it is a result of the plan that
	// computes it, and its readers read that.
	Contiguous
)

// Operators with stages of their own. A combiner is Add, Mul, Max or Min, written as an int.
const (
	// Reduce, Ints{combiner, axes in rising order…}, leaves each reduced axis with extent 1.
	// Reducing nothing gives the combiner's identity.
	Reduce Op = iota + Contiguous + 1
	// Scan, Ints{combiner, axis}, is inclusive.
	Scan
	// ArgSort, Ints{axis, 1 if descending}, gives the Int64 positions of a stable sort. NaN is the largest value.
	ArgSort
	// MatMul multiplies […, m, k] by […, k, n]. Both have the node's rank, and batch axes of extent 1 broadcast.
	MatMul

	// Conv(x, w) correlates x [n, c, spatial…] with w [o, c/groups, window…].
	// Ints are {groups, strides…, paddings…, dilations…}, and each padding is on both sides.
	Conv
	// ConvInput(y, w) is the adjoint of Conv in x: the node has x's shape, and the Ints of that Conv.
	ConvInput
	// ConvWeight(x, y) is the adjoint of Conv in w: the node has w's shape, and the Ints of that Conv.
	ConvWeight

	// Softmax and LogSoftmax, Ints{axis}, take Float32 or Float64.
	Softmax
	LogSoftmax
	// Normalize(x, epsilon), Ints{1 to subtract the mean first}, divides each row of the last axis by the root
	// of its mean square plus the zero-dimensional epsilon. It takes Float32 or Float64.
	Normalize
	// Attention(q, k, v, scale, reach[, bias]), Ints{1 if causal}, is softmax(scale·q·kᵀ + bias)·v in Float32 or
	// Float64, for q […, l, d], k […, s, d] and v […, s, e] with equal batch axes. The scale is zero-dimensional,
	// and the bias broadcasts to […, l, s]. If causal, query i sees the keys j ≤ i + reach, where reach is an
	// offset in [0, s]; the other rows of k and v must be finite. A query whose scores are all -∞ gives zeros.
	Attention
	// AttentionGrad(the operands of an Attention…, g), Ints{1 if causal, operand}, takes the gradient g of that
	// Attention back to q, k or v: its operand 0, 1 or 2. There are several queries, keys and features.
	AttentionGrad

	// CheckIndex, Ints{low, high}, is its Int64 operand. The computation fails with *IndexError, which carries
	// the node's Label, if an element is outside [low, high).
	CheckIndex
	// Gather(x, index), Ints{axis}: out[…, i, …] = x[…, index[…, i, …], …]. The Int64 index has x's rank, and each
	// of its other axes has x's extent or 1. An index out of range gives zero.
	Gather
	// Scatter(x, index, source), Ints{axis, 1 to add}, is x with out[…, index[…, i, …], …] = source[…, i, …], in
	// rising i. The source has x's extents off the axis; the Int64 index has its rank and broadcasts to it.
	// An index out of range is skipped.
	Scatter
	// Update(x, offset, patch), Ints{axis}, is x with the patch written from the offset on.
	Update
	// Pipeline is the result of the node's Algorithm, which reads its operands of any dtype and shape.
	Pipeline
)

var opNames = [...]string{
	Input: "input", Scalar: "scalar", Const: "const", Iota: "iota", Random: "random",
	Cast: "cast", Bitcast: "bitcast", Neg: "neg", Abs: "abs", Not: "not",
	Sqrt: "sqrt", Exp: "exp", Exp2: "exp2", Expm1: "expm1", Log: "log", Log1p: "log1p", Sin: "sin", Cos: "cos",
	Atan: "atan", Tanh: "tanh", Erf: "erf", Floor: "floor", Ceil: "ceil", Round: "round", Trunc: "trunc",
	Add: "add", Sub: "sub", Mul: "mul", Div: "div", Pow: "pow", FloorDiv: "floordiv", Mod: "mod",
	Max: "max", Min: "min", And: "and", Or: "or", Xor: "xor", Shl: "shl", Shr: "shr",
	Eq: "eq", Ne: "ne", Lt: "lt", Le: "le", Where: "where",
	Reshape: "reshape", Permute: "permute", Expand: "expand", Slice: "slice", Pad: "pad", Flip: "flip", Cat: "cat",
	Unfold: "unfold", Fold: "fold", Contiguous: "contiguous",
	Reduce: "reduce", Scan: "scan", ArgSort: "argsort", MatMul: "matmul",
	Conv: "conv", ConvInput: "conv_input", ConvWeight: "conv_weight",
	Softmax: "softmax", LogSoftmax: "log_softmax", Normalize: "normalize", Attention: "attention",
	AttentionGrad: "attention_grad",
	CheckIndex:    "check_index", Gather: "gather", Scatter: "scatter", Update: "update", Pipeline: "pipeline",
}

func (op Op) String() string { return opNames[op] }

// IsElementwise reports whether each element of the result depends only on that element of each operand.
func (op Op) IsElementwise() bool { return op >= Cast && op <= Where }
