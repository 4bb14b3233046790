package coreml_test

import (
	"fmt"
	"log"

	"github.com/gradbook/gradbook/tensorlib/coreml"
	"github.com/gradbook/gradbook/tensorlib/tensor"
)

func ExampleTrace() {
	weight := tensor.New([][]float32{{1, 1}, {1, -1}})
	model := func(x *tensor.Tensor) *tensor.Tensor { return x.Linear(weight, nil).ReLU() }

	program, err := coreml.Trace(model, tensor.Zeros(1, 2))
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := program.Run(tensor.New([][]float32{{2, 3}}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(program.Function("main").Operators(), outputs[0].Float32s())
	// Output: [linear relu] [5 0]
}
