package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/cli/notebook"
	"github.com/gradbook/gradbook/internal/cli/source"
	"github.com/gradbook/gradbook/internal/display"
	"github.com/gradbook/gradbook/internal/files"
	"github.com/gradbook/gradbook/interp"
)

func export(tree fs.FS, args []string) error {
	var in, out string
	switch at := slices.Index(args, "-o"); {
	case len(args) == 1 && !strings.HasPrefix(args[0], "-"):
		in = args[0]
	case len(args) == 3 && (at == 0 || at == 1) && args[at+1] != "":
		in, out = args[2-2*at], args[at+1]
	default:
		return usageError("export takes a file, and may take -o OUT.go or -o DIR")
	}
	program, err := exportFile(in)
	switch {
	case err != nil:
		return err
	case out == "":
		_, err = os.Stdout.Write(program)
		return err
	case filepath.Ext(out) == ".go":
		return writeNew(out, program)
	}
	if entries, _ := os.ReadDir(out); len(entries) > 0 {
		return fmt.Errorf("the folder %s is not empty; remove it, or name another", out)
	}
	if err := source.WriteModule(tree, out, program); err != nil {
		return err
	}
	say(os.Stdout, "Wrote %s. Build it with: go build -C %s", filepath.Join(out, "main.go"), display.ShellWord(out))
	return nil
}

func exportFile(path string) ([]byte, error) {
	book, err := notebook.Read(path)
	if err != nil {
		return nil, err
	}
	var cells []interp.Cell
	for _, cell := range book.Cells {
		if cell.Runs() {
			cells = append(cells, interp.Cell{Source: cell.Source, Name: cell.Name, Line: cell.Line, MayFail: cell.HasTag(mayFailTag)})
		}
	}
	program, notices, err := interp.Export(cells)
	if err != nil {
		return nil, fmt.Errorf("cannot export %s:\n%s", path, strings.Join(asFailure(err).Traceback(false), "\n"))
	}
	for _, notice := range notices {
		say(os.Stderr, "%s", notice)
	}
	return program, nil
}

// writeNew replaces no file: an exported program is there to be edited.
func writeNew(path string, content []byte) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists; remove it, or name another file", path)
	}
	return files.Write(path, bytes.NewReader(content))
}
