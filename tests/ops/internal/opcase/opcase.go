// Package opcase reads the operator cases, for their tests and for the generator of their expressions.
package opcase

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
)

// Files are the sets of cases, relative to tests/ops.
var Files = []string{"testdata/core.jsonl", "testdata/wide.jsonl.gz"}

// Case is a Go expression with PyTorch's answer. Grads are those of the sum of the result times Upstream.
type Case struct {
	Name, Go      string
	Inputs, Grads map[string]Array
	Want          Array
	Upstream      Array
}

// Array is a tensor. Its elements are numbers, or the strings "nan", "inf" and "-inf".
type Array struct {
	DType string
	Shape []int
	Data  []json.RawMessage
}

// Load reads a file of cases.
func Load(path string) ([]Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var lines io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if lines, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	var cases []Case
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var c Case
		if err := decoder.Decode(&c); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}
