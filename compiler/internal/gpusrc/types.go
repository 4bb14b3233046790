package gpusrc

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/compiler/internal/expr"
	"github.com/gradbook/gradbook/internal/dtype"
)

var typeNames = map[dtype.DType]struct{ openCL, cuda string }{
	dtype.Int8: {"char", "signed char"}, dtype.Uint8: {"uchar", "unsigned char"},
	dtype.Int16: {"short", "short"}, dtype.Uint16: {"ushort", "unsigned short"},
	dtype.Int32: {"int", "int"}, dtype.Uint32: {"uint", "unsigned"},
	dtype.Int64: {"long", "long long"}, dtype.Uint64: {"ulong", "unsigned long long"},
	dtype.Float32: {"float", "float"}, dtype.Float64: {"double", "double"}, dtype.Bool: {"bool", "bool"},
}

// typeName gives a vector of Bools the type of OpenCL's 32-bit comparisons, in which a lane that is on is -1.
func (p *printer) typeName(t dtype.DType, lanes int) string {
	switch {
	case t == expr.Index:
		t = p.index
	case t == dtype.Bool && lanes > 1:
		t = dtype.Int32
	}
	if lanes > 1 {
		return typeNames[t].openCL + strconv.Itoa(lanes)
	}
	return p.either(typeNames[t].openCL, typeNames[t].cuda)
}

// inMemory is the type of a buffer's elements.
func inMemory(t dtype.DType) dtype.DType {
	switch t {
	case dtype.Bool:
		return dtype.Uint8
	case dtype.Float16, dtype.BFloat16:
		return dtype.Uint16
	case dtype.Uint32:
		return dtype.Int32
	case dtype.Uint64:
		return dtype.Int64
	}
	return t
}

// inRegister is the type that a buffer's elements are loaded as.
func inRegister(t dtype.DType) dtype.DType {
	if t.Size() < 4 {
		return dtype.Int32
	}
	return inMemory(t)
}

func integerOf(t dtype.DType, signed bool) dtype.DType {
	types := [2]dtype.DType{dtype.Uint32, dtype.Uint64}
	if signed {
		types = [2]dtype.DType{dtype.Int32, dtype.Int64}
	}
	return types[t.Size()/8]
}

// convert converts each lane as a C cast does.
func (p *printer) convert(to, from dtype.DType, lanes int, x string) string {
	switch name := p.typeName(to, lanes); {
	case name == p.typeName(from, lanes):
		return x
	case lanes > 1:
		return fmt.Sprintf("convert_%s(%s)", name, bare(x))
	default:
		return fmt.Sprintf("(%s)%s", name, x)
	}
}

var cudaBitcasts = map[[2]dtype.DType]string{
	{dtype.Float32, dtype.Int32}: "__int_as_float", {dtype.Int32, dtype.Float32}: "__float_as_int",
	{dtype.Float64, dtype.Int64}: "__longlong_as_double", {dtype.Int64, dtype.Float64}: "__double_as_longlong",
}

// bitcast goes between a float and a signed integer, or between integers, of one size.
func (p *printer) bitcast(to, from dtype.DType, lanes int, x string) string {
	switch {
	case to == from:
		return x
	case lanes == 1 && !to.IsFloat() && !from.IsFloat():
		return p.convert(to, from, 1, x)
	}
	return fmt.Sprintf("%s(%s)", p.either("as_"+p.typeName(to, lanes), cudaBitcasts[[2]dtype.DType{to, from}]), bare(x))
}

func (p *printer) integer(t dtype.DType, v int64) string {
	suffix, lowest := "", int64(math.MinInt32)
	if t == dtype.Int64 || t == expr.Index && p.index == dtype.Int64 {
		suffix, lowest = p.either("L", "LL"), math.MinInt64
	}
	switch {
	case v == lowest: // C has no negative literals
		return fmt.Sprintf("(%d%s - 1)", v+1, suffix)
	case v < 0:
		return fmt.Sprintf("(%d%s)", v, suffix)
	}
	return fmt.Sprint(v, suffix)
}

func (p *printer) constant(n *expr.Node) string {
	switch t := n.Type; {
	case t == expr.Index:
		return p.integer(t, n.Value)
	case t == dtype.Bool:
		return strconv.FormatBool(n.Value != 0)
	case !t.IsFloat():
		return p.integer(t, n.Bits())
	case math.IsNaN(n.Float()) || math.IsInf(n.Float(), 0):
		bits := n.Bits()
		if t == dtype.Float32 {
			bits = int64(int32(bits))
		}
		return p.bitcast(t, integerOf(t, true), 1, p.integer(integerOf(t, true), bits))
	}
	text := strconv.FormatFloat(n.Float(), 'g', -1, 8*n.Type.Size())
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	if n.Type == dtype.Float32 {
		text += "f"
	}
	if text[0] == '-' {
		return "(" + text + ")"
	}
	return text
}

// bare takes off the parentheses around a whole expression.
func bare(text string) string {
	depth := 0
	for i, c := range text {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 && i < len(text)-1 {
			return text
		}
	}
	if text[0] == '(' {
		return text[1 : len(text)-1]
	}
	return text
}

// list joins n items with commas.
func list(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = bare(item(i))
	}
	return strings.Join(items, ", ")
}

// vector is an OpenCL vector of some parts.
func (p *printer) vector(t dtype.DType, lanes, parts int, part func(i int) string) string {
	return fmt.Sprintf("((%s)(%s))", p.typeName(t, lanes), list(parts, part))
}

func (p *printer) component(vector string, lane int) string {
	if p.openCL {
		return fmt.Sprintf("%s.s%x", vector, lane)
	}
	return vector + "." + "xyzw"[lane:lane+1]
}
