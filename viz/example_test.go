package viz_test

import (
	"github.com/gradbook/gradbook/tensorlib/tensor"
	"github.com/gradbook/gradbook/viz"
)

// Outside a notebook a figure shows as its plain-text twin.
func Example() {
	viz.Show(viz.Line([]float64{2.3, 1.1, 0.6, 0.4}).Title("loss").Legend("train"))
	// Output:
	// loss
	// line plot
	//   train: 4 points from 0.4 to 2.3, last 0.4  █▄▂▁
}

// The product is one kernel. The rest fuses into the sum, which is another.
func ExampleGraph() {
	x, w := tensor.Randn(32, 64).Realize(), tensor.Randn(64, 10).Realize()
	viz.Show(viz.Graph(x.MatMul(w).Mul(0.5).Tanh().Sum(0)))
	// Output:
	// kernel 0  matmul [32 10] over 64
	//   temporary 0 = matmul(input 0, input 1)  [32 10]
	// kernel 1  sum+mul+tanh [1 10] over 32
	//   %0 = mul(temporary 0, 0.5)  [32 10]
	//   %1 = tanh(%0)  [32 10]
	//   output 0 = sum(%1)  [1 10]
}
