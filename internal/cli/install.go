package cli

import (
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gradbook/gradbook/install"
	"github.com/gradbook/gradbook/internal/cli/extend"
	"github.com/gradbook/gradbook/internal/display"
)

// dataFolder adds the options that choose a Jupyter data folder to flags, parses args, and returns that folder.
func dataFolder(flags *flag.FlagSet, args []string) (string, error) {
	flags.SetOutput(io.Discard)
	flags.Bool("user", false, "")
	environment := flags.Bool("sys-prefix", false, "")
	prefix := flags.String("prefix", "", "")
	if err := flags.Parse(args); err != nil {
		return "", usageError(err.Error())
	}
	var chosen []string
	flags.Visit(func(f *flag.Flag) {
		if f.Name != "with" {
			chosen = append(chosen, f.Name)
		}
	})
	switch {
	case flags.NArg() > 0:
		return "", usageError(fmt.Sprintf("unexpected argument %q", flags.Arg(0)))
	case len(chosen) > 1:
		return "", usageError("give only one of --user, --sys-prefix and --prefix")
	case *prefix != "":
		return install.PrefixFolder(*prefix), nil
	case len(chosen) == 1 && chosen[0] == "prefix":
		return "", usageError("--prefix needs a folder")
	case *environment:
		return install.EnvironmentFolder()
	}
	return install.UserFolder()
}

func specFolder(data string) string { return filepath.Join(data, "kernels", install.Name) }

// executable returns the path by which this program was started, if that can be told: a package manager keeps such
// a link through upgrades, and not its target.
func executable() (string, error) {
	actual, err := os.Executable()
	if err != nil {
		return "", err
	}
	if named, err := exec.LookPath(os.Args[0]); err == nil && sameFile(named, actual) {
		return filepath.Abs(named)
	}
	return actual, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func installKernel(tree fs.FS, args []string) error {
	var modules []extend.Module
	flags := new(flag.FlagSet)
	flags.Func("with", "", func(text string) error {
		module, err := extend.Parse(text)
		modules = append(modules, module)
		return err
	})
	data, err := dataFolder(flags, args)
	if err != nil {
		return err
	}
	if data, err = filepath.Abs(data); err != nil {
		return err
	}
	var program string
	if modules == nil {
		program, err = executable()
	} else {
		program, err = buildKernel(tree, modules, specFolder(data))
	}
	if err != nil {
		return err
	}
	folder, err := install.Install(data, program)
	if err != nil {
		return err
	}
	say(os.Stdout, "Installed the kernel %q in %s", install.Name, folder)
	warnIfHidden(folder)
	if sameFile(program, extend.Program(folder)) {
		return nil
	}
	if dropped, _ := extend.Recorded(folder); dropped != nil { // a damaged record goes too
		say(os.Stdout, "It no longer has the modules of the one before. To get them back, install%s", withOptions(dropped))
	}
	return extend.Remove(folder)
}

// buildKernel adds modules to those that the kernel in folder has, and returns the new program.
func buildKernel(tree fs.FS, added []extend.Module, folder string) (string, error) {
	earlier, err := extend.Recorded(folder)
	if err != nil {
		return "", err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	say(os.Stderr, "Compiling a kernel. The first time, that takes a minute or two.")
	modules, err := extend.Build(ctx, tree, extend.Merge(earlier, added), folder, os.Stderr)
	if err != nil {
		return "", err
	}
	program := extend.Program(folder)
	say(os.Stdout, "Built %s%s", program, withOptions(modules))
	say(os.Stdout, "Restart running kernels. That program has the modules for the REPL, run and export too.")
	return program, nil
}

func withOptions(modules []extend.Module) string {
	var options strings.Builder
	for _, module := range modules {
		options.WriteString(" --with " + display.ShellWord(module.String()))
	}
	return options.String()
}

// warnIfHidden tells of a kernel in the active environment, which Jupyter prefers to one installed elsewhere.
func warnIfHidden(folder string) {
	if os.Getenv("VIRTUAL_ENV") == "" && os.Getenv("CONDA_PREFIX") == "" {
		return
	}
	data, _ := install.EnvironmentFolder() // it is named by those variables
	if _, err := os.Stat(specFolder(data)); err == nil && !sameFile(specFolder(data), folder) {
		say(os.Stderr, "The active environment has its own in %s, which Jupyter finds first. --sys-prefix replaces that one.", specFolder(data))
	}
}

func uninstallKernel(args []string) error {
	data, err := dataFolder(new(flag.FlagSet), args)
	if err != nil {
		return err
	}
	folder, removed, err := install.Uninstall(data)
	if removed {
		say(os.Stdout, "Removed %s", folder)
	} else if err == nil {
		say(os.Stdout, "No kernel is installed in %s", folder)
	}
	return err
}
