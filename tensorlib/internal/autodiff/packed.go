package autodiff

// A Packing is a compact form of a value, such as a quantised weight.
type Packing interface {
	// Unpack builds a new expression of the stored parts, which gives the same elements each time.
	Unpack() *Value
	// Moved is the same packing with each stored part replaced by what move makes of it.
	Moved(move func(part *Value) *Value) Packing
}

// Packed is a value that is never stored in full. Each use of it gets an expression of its own, which fuses into
// its reader, and whatever a plan stores of that expression goes when the reader does.
func Packed(p Packing) *Value {
	v := p.Unpack().copy()
	v.packing = p
	return v
}

// Packing is what Packed was given, or nil for any other value.
func (v *Value) Packing() Packing { return v.packing }

func (v *Value) unpacked() *Value {
	fresh := v.packing.Unpack().copy()
	fresh.tape, fresh.packing = v.tape, v.packing
	return fresh
}
