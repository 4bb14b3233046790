package dtype

import "fmt"

// An image dtype has the type of its channels in the low byte, then its width, then its height.
const (
	channelBits = 8
	extentBits  = 28
	// MaxImageExtent bounds the height and the width of an image dtype.
	MaxImageExtent = 1<<extentBits - 1
	// Channels is the number of elements in a pixel.
	Channels = 4
)

// Image is the dtype of an image with Float32 or Float16 channels. The extents lie in [1, MaxImageExtent].
func Image(channel DType, height, width int) DType {
	return channel | DType(width)<<channelBits | DType(height)<<(channelBits+extentBits)
}

// IsImage reports whether d is the dtype of an image.
func (d DType) IsImage() bool {
	height, width := ImageExtent(d)
	return height > 0 && width > 0 && (Channel(d) == Float32 || Channel(d) == Float16)
}

// ImageExtent is the size of an image in pixels.
func ImageExtent(d DType) (height, width int) {
	return int(d >> (channelBits + extentBits)), int(d >> channelBits & MaxImageExtent)
}

// ImageSize is the number of elements that fill an image, and zero for any other dtype.
func ImageSize(d DType) int {
	height, width := ImageExtent(d)
	return height * width * Channels
}

// Channel is the type that an image object stores, or d if that is no image.
func Channel(d DType) DType { return d & (1<<channelBits - 1) }

// Element is the type that kernels and the host see: Float32 for every image, and else d.
func Element(d DType) DType {
	if d.IsImage() {
		return Float32
	}
	return d
}

func imageName(d DType) string {
	name := "imagef"
	if Channel(d) == Float16 {
		name = "imageh"
	}
	height, width := ImageExtent(d)
	return fmt.Sprintf("%s(%d, %d, %d)", name, height, width, Channels)
}
