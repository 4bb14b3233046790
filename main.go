// Gradbook is a Jupyter kernel, a REPL and a script runner for Go, with a tensor compiler inside.
package main

import (
	"embed"
	"os"

	"github.com/gradbook/gradbook/internal/cli"
)

// tree has the tutorials, and the source from which install --with and export build without a checkout.
//
//go:embed notebooks/*.ipynb notebooks/resnet
//go:embed LICENSE go.mod go.sum main.go compiler devices install internal interp kernel tensorlib viz
var tree embed.FS

func main() { os.Exit(cli.Main(os.Args[1:], tree)) }
