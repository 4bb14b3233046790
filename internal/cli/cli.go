// Package cli is gradbook's command line.
package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/version"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
	"golang.org/x/term"
)

const usage = `gradbook is a Jupyter kernel, a REPL and a script runner for Go, with a tensor compiler inside.

  gradbook                          start the REPL; with piped input, run it
  gradbook run FILE [ARG...]        run a script of Go or a notebook
      -o OUT.ipynb                    write the notebook with its outputs
      -p NAME=VALUE                   set a parameter; may be repeated
      --                              give all further arguments to the script
  gradbook FILE [ARG...]            run it with every argument its own, as a #! line does
  gradbook export FILE              print a notebook or a script as a plain Go program
      -o OUT.go                       write it to a file
      -o DIR                          write it as a module, which go build takes as it is
  gradbook install                  add the kernel to Jupyter
      --user                          for this user (the default)
      --sys-prefix                    in the active Python environment
      --prefix DIR                    under DIR/share/jupyter
      --with MODULE[@VERSION]         compile a module, or one in a ./folder, into it; needs Go; may be repeated
  gradbook uninstall                remove it; takes --user, --sys-prefix or --prefix
  gradbook tutorials [DIR]          write out the tutorials
  gradbook kernel CONNECTION_FILE   be the kernel; Jupyter runs this
  gradbook doctor                   show the version, the devices and what Jupyter sees
  gradbook version

GRADBOOK_DEVICE is the default device, GRADBOOK_CACHE a folder or "off", GRADBOOK_THREADS the number of CPU workers.`

// usageError is a mistake in the arguments.
type usageError string

func (e usageError) Error() string { return string(e) + "; see gradbook help" }

// exitStatus ends the command with no further message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

var errHelp = errors.New("help was asked for")

// Main runs a command line, without the program's name, and returns its exit status. Tree is the module's root.
func Main(args []string, tree fs.FS) int {
	stderr := os.Stderr // a cell may replace the variable
	err := dispatch(args, tree)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if errors.Is(err, errHelp) {
		say(os.Stdout, "%s", usage)
		return 0
	}
	say(stderr, "gradbook: %v", err)
	if _, ok := errors.AsType[usageError](err); ok {
		return 2
	}
	return 1
}

func dispatch(args []string, tree fs.FS) error {
	if len(args) == 0 {
		return repl()
	}
	command, rest := args[0], args[1:]
	if command == "help" || isHelp(command) {
		return errHelp
	}
	commands := map[string]func([]string) error{
		"run": run, "kernel": serveKernel, "uninstall": uninstallKernel,
		"doctor": doctor, "version": printVersion, "--version": printVersion,
		"export":    func(args []string) error { return export(tree, args) },
		"install":   func(args []string) error { return installKernel(tree, args) },
		"tutorials": func(args []string) error { return writeTutorials(tree, args) },
	}
	if handle, ok := commands[command]; ok {
		if command != "run" && slices.ContainsFunc(rest, isHelp) {
			return errHelp
		}
		return handle(rest)
	}
	if strings.ContainsAny(command, "./") {
		return run(append([]string{"--"}, args...))
	}
	return usageError(fmt.Sprintf("unknown command %q", command))
}

func isHelp(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

// serveKernel ignores further arguments: jupyter console and jupyter run pass on their own.
func serveKernel(args []string) error {
	if len(args) == 0 {
		return usageError("kernel needs a connection file")
	}
	return kernel.Run(args[0])
}

func printVersion([]string) error {
	say(os.Stdout, "gradbook %s", version.String())
	return nil
}

// say prints a line for the user, who could not be told if that failed.
func say(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// terminalInput returns standard input if a user types it.
func terminalInput() *os.File {
	if isTerminal(os.Stdin) {
		return os.Stdin
	}
	return nil
}

// asFailure gives the details of Session.Execute's error, or nil.
func asFailure(err error) *interp.Error {
	failure, _ := errors.AsType[*interp.Error](err)
	return failure
}
