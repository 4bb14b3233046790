package weights_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gradbook/gradbook/tensorlib/tensor"
	"github.com/gradbook/gradbook/tensorlib/weights"
)

func Example() {
	folder, err := os.MkdirTemp("", "weights")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "model.safetensors")

	if err := weights.Save(path, map[string]*tensor.Tensor{"bias": tensor.New([]float32{1, 2, 3})}); err != nil {
		log.Fatal(err)
	}
	loaded, err := weights.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded["bias"].DType(), loaded["bias"].Float32s())
	// Output: float32 [1 2 3]
}

func ExampleQuantize() {
	packed := weights.Quantize(tensor.Randn(64, 64), weights.Int4(32))
	fmt.Println(packed.Shape(), "in", weights.Packed(packed).Bytes(), "bytes")
	// Output: [64 64] in 2560 bytes
}
