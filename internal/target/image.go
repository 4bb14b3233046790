package target

import "github.com/gradbook/gradbook/internal/dtype"

// HoldsImage reports whether a value whose Image is d lives in an image object. If not, it is a Float32 buffer.
func (g GPU) HoldsImage(d dtype.DType) bool {
	height, width := dtype.ImageExtent(d)
	return d.IsImage() && height <= g.ImageHeight && width <= g.ImageWidth
}
