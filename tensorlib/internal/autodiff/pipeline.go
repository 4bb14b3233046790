package autodiff

import "github.com/gradbook/gradbook/internal/graph"

// Pipeline is the result of an algorithm on its operands, whose gradient follows a rule. It is never an image.
func Pipeline(rule *Rule, a *graph.Algorithm, shape []int, operands ...*Value) *Value {
	return derive(rule, graph.Operation{Op: graph.Pipeline, DType: a.Funcs[len(a.Funcs)-1].DType, Shape: shape, Algorithm: a}, operands...).wishing(0)
}
