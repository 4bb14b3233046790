// Package dtype names the element types of tensors.
package dtype

import "fmt"

// DType is an element type, or an image of such elements. Values are comparable and print in lower case.
type DType uint64

// The element types. A Bool is stored as one byte, 0 or 1.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
)

var traits = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
}

// Valid reports whether d is one of the element types, which an image is not.
func Valid(d DType) bool { return d >= Bool && d <= Float64 }

// String is the name in lower case, such as "float32".
func (d DType) String() string {
	switch {
	case Valid(d):
		return traits[d].name
	case d.IsImage():
		return imageName(d)
	}
	return fmt.Sprintf("dtype(%d)", uint64(d))
}

// Size is the number of bytes that one element takes.
func (d DType) Size() int { return traits[Channel(d)].size }

// IsFloat reports whether d is a floating-point type or an image.
func (d DType) IsFloat() bool { return Channel(d) >= Float16 && Channel(d) <= Float64 }

// IsInteger reports whether d is a signed or unsigned integer type.
func (d DType) IsInteger() bool { return d >= Int8 && d <= Uint64 }

// IsUnsigned reports whether d is an unsigned integer type.
func (d DType) IsUnsigned() bool { return d >= Uint8 && d <= Uint64 }
