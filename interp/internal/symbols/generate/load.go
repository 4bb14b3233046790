package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

var fset = token.NewFileSet()

// source is a package whose declarations were type-checked.
type source struct {
	types     *types.Package
	files     []*ast.File
	filenames []string
	info      *types.Info // it has Uses and Types only if the function bodies were checked too
}

func (s *source) standard() bool { return !strings.Contains(s.types.Path(), ".") }

func environment(target platform) []string {
	return append(os.Environ(), "CGO_ENABLED=0", "GOOS="+target.os, "GOARCH="+target.arch)
}

// goCommand returns the lines that the go command prints.
func goCommand(args ...string) ([]string, error) { return goCommandFor(platforms[0], args...) }

func goCommandFor(target platform, args ...string) ([]string, error) {
	command := exec.Command("go", args...)
	command.Env = environment(target)
	out, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("go %s: %s", args[0], failed.Stderr)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' }), err
}

// public lists the packages that match and that any module could import.
func public(patterns ...string) ([]string, error) {
	const format = `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`
	paths, err := goCommand(append([]string{"list", "-find", "-f", format}, patterns...)...)
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(p string) bool { return isInternal(p) || strings.HasPrefix(p, "vendor/") }), err
}

func isInternal(importPath string) bool { return strings.Contains("/"+importPath+"/", "/internal/") }

func parse(filenames []string) ([]*ast.File, error) {
	files := make([]*ast.File, len(filenames))
	for i, name := range filenames {
		var err error
		if files[i], err = parser.ParseFile(fset, name, nil, parser.ParseComments|parser.SkipObjectResolution); err != nil {
			return nil, err
		}
	}
	return files, nil
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

// load checks packages from source, so that nothing is compiled for the target. It skips the function bodies of all
// but those in whole.
func load(target platform, paths []string, whole ...string) ([]*source, error) {
	mode := packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps
	roots, err := packages.Load(&packages.Config{Mode: mode, Env: environment(target)}, paths...)
	if err != nil {
		return nil, err
	}
	checked := map[string]*source{}
	for pkg := range packages.Postorder(roots) {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		if checked[pkg.PkgPath], err = checkPackage(target, pkg, checked, slices.Contains(whole, pkg.PkgPath)); err != nil {
			return nil, err
		}
	}
	loaded := make([]*source, len(paths))
	for i, p := range paths {
		loaded[i] = checked[p]
	}
	return loaded, nil
}

func checkPackage(target platform, pkg *packages.Package, checked map[string]*source, whole bool) (*source, error) {
	files, err := parse(pkg.GoFiles)
	if err != nil || pkg.PkgPath == "unsafe" {
		return &source{types: types.Unsafe, files: files}, err
	}
	config := types.Config{
		IgnoreFuncBodies: !whole,
		Sizes:            types.SizesFor("gc", target.arch),
		Importer:         importer(func(path string) (*types.Package, error) { return checked[pkg.Imports[path].PkgPath].types, nil }),
	}
	info := &types.Info{Defs: map[*ast.Ident]types.Object{}}
	if whole {
		info.Uses, info.Types = map[*ast.Ident]types.Object{}, map[ast.Expr]types.TypeAndValue{}
	}
	result, err := config.Check(pkg.PkgPath, fset, files, info)
	if err == nil && strings.HasPrefix(pkg.PkgPath, module) && !isInternal(pkg.PkgPath) {
		hidePlumbing(files, info, aliased(result, checked))
		config.Error = func(error) {} // assertions such as var _ I = T{} may need what was hidden
		result, _ = config.Check(pkg.PkgPath, fset, files, nil)
	}
	return &source{result, files, pkg.GoFiles, info}, err
}

// aliased returns the types to which pkg, or a public package of ours below it, gives a public name.
func aliased(pkg *types.Package, checked map[string]*source) map[types.Type]bool {
	all := []*types.Package{pkg}
	for path, other := range checked {
		if strings.HasPrefix(path, module) && !isInternal(path) {
			all = append(all, other.types)
		}
	}
	found := map[types.Type]bool{}
	for _, p := range all {
		for _, name := range p.Scope().Names() {
			if object, ok := p.Scope().Lookup(name).(*types.TypeName); ok && object.Exported() {
				found[types.Unalias(object.Type())] = true
			}
		}
	}
	return found
}

// hidePlumbing drops the functions and methods that only the next folder up can call, as they take or give internal types.
func hidePlumbing(files []*ast.File, info *types.Info, nameable map[types.Type]bool) {
	for _, file := range files {
		file.Decls = slices.DeleteFunc(file.Decls, func(decl ast.Decl) bool {
			function, ok := decl.(*ast.FuncDecl)
			return ok && function.Name.IsExported() && mentionsInternal(info.Defs[function.Name].Type(), nameable)
		})
	}
}

func mentionsInternal(t types.Type, nameable map[types.Type]bool) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return t.Obj().Pkg() != nil && isInternal(t.Obj().Pkg().Path()) && !nameable[t]
	case *types.Map:
		return mentionsInternal(t.Key(), nameable) || mentionsInternal(t.Elem(), nameable)
	case interface{ Elem() types.Type }:
		return mentionsInternal(t.Elem(), nameable)
	case *types.Signature:
		variables := slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables())
		return slices.ContainsFunc(variables, func(v *types.Var) bool { return mentionsInternal(v.Type(), nameable) })
	}
	return false
}
