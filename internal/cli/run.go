package cli

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gradbook/gradbook/internal/cli/notebook"
	"github.com/gradbook/gradbook/internal/display"
	"github.com/gradbook/gradbook/interp"
)

// mayFailTag marks a cell whose error does not stop a notebook.
const mayFailTag = "raises-exception"

// runOptions are the arguments of gradbook run.
type runOptions struct {
	args       []string // the file, then its own arguments
	out        string
	parameters []interp.Parameter
}

// parseRunOptions takes options before and after the file, up to "--" or the first argument that is the script's.
func parseRunOptions(args []string) (options runOptions, err error) {
	for len(args) > 0 {
		name, value, joined := strings.Cut(args[0], "=")
		if name == "-o" || name == "-p" {
			if args = args[1:]; !joined && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			if err := options.set(name, value); err != nil {
				return options, err
			}
			continue
		}
		if args[0] == "--" {
			args = args[1:]
			break
		}
		if options.args != nil {
			break
		}
		if isHelp(args[0]) {
			return options, errHelp
		}
		if strings.HasPrefix(args[0], "-") {
			return options, usageError("run has no option " + args[0])
		}
		options.args, args = []string{args[0]}, args[1:]
	}
	if options.args = append(options.args, args...); len(options.args) == 0 {
		return options, usageError("run needs a file")
	}
	return options, nil
}

func (o *runOptions) set(option, value string) error {
	if option == "-o" {
		if o.out = value; value == "" {
			return usageError("-o needs the path of a notebook")
		}
		return nil
	}
	name, text, ok := strings.Cut(value, "=")
	if !ok || !token.IsIdentifier(name) {
		return usageError(fmt.Sprintf("-p needs NAME=VALUE, not %q", value))
	}
	o.parameters = slices.DeleteFunc(o.parameters, func(p interp.Parameter) bool { return p.Name == name })
	o.parameters = append(o.parameters, interp.Parameter{Name: name, Value: text})
	return nil
}

// runner plays a notebook's cells in order.
type runner struct {
	session  *interp.Session
	book     *notebook.Notebook
	screen   *console
	recorder *recorder // nil unless the notebook is to be written
}

func run(args []string) error {
	options, err := parseRunOptions(args)
	if err != nil {
		return err
	}
	r := &runner{screen: &console{out: os.Stdout, errors: os.Stderr, paths: os.Stderr}}
	if r.book, err = notebook.Read(options.args[0]); err != nil {
		return err
	}
	r.session = interp.New(interp.Options{Script: true, Args: options.args, Terminal: terminalInput()})
	binder, err := planParameters(r.session, r.book, options.parameters)
	if err != nil {
		return err
	}
	if options.out == "" {
		defer display.Use(display.Use(r.screen))
		return r.play(binder)
	}

	out, err := outputPath(options.out, options.args[0], r.book)
	if err != nil {
		return err
	}
	if r.recorder, err = record(r.screen); err != nil {
		return err
	}
	defer display.Use(display.Use(r.recorder))
	played := r.play(binder)
	r.recorder.stop()
	if err := r.book.Write(out); err != nil {
		return err
	}
	return played
}

// outputPath finds what would keep the notebook from being written, before its cells take their time.
func outputPath(out, in string, book *notebook.Notebook) (string, error) {
	if book.IsScript && sameFile(out, in) {
		return "", fmt.Errorf("-o %s would replace the script with a notebook", out)
	}
	if info, err := os.Stat(out); err == nil && info.IsDir() {
		return "", fmt.Errorf("-o %s is a folder", out)
	}
	if _, err := os.Stat(filepath.Dir(out) + "/"); err != nil {
		return "", fmt.Errorf("-o %s: %w", out, errors.Unwrap(err))
	}
	return filepath.Abs(out) // a cell may change the folder
}

// play stops at the first error, or when a cell calls os.Exit.
func (r *runner) play(binder *binder) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	for _, cell := range r.book.Cells {
		if !cell.Runs() {
			continue
		}
		if err := binder.prepare(cell); err != nil {
			return err
		}
		r.recorder.begin(cell, len(r.session.History())+1)
		outcome, err := r.session.Execute(ctx, interp.Cell{Source: cell.Source, Name: cell.Name, Line: cell.Line})
		failure := asFailure(err)
		r.recorder.end(outcome, failure)
		if failure != nil && failure.Name == "Exit" {
			r.screen.finish(outcome, nil) // as with a program, the status says it all
			return exitStatus(failure.Status)
		}
		r.screen.finish(outcome, failure)
		if failure != nil && (ctx.Err() != nil || !cell.HasTag(mayFailTag)) {
			return exitStatus(failure.Status)
		}
	}
	return nil
}
