package viz

import (
	"fmt"

	"github.com/gradbook/gradbook/internal/anatomy"
	"github.com/gradbook/gradbook/internal/display"
	"github.com/gradbook/gradbook/viz/internal/listing"
	"github.com/gradbook/gradbook/viz/internal/page"
)

// Source shows each kernel's code, as assembly, C, OpenCL C or CUDA C. A CPU's opens at its busiest loop.
// View.For chooses the language. It takes what Graph takes.
func Source(subjects ...any) *View { return newView("Source", subjects, drawSource) }

func drawSource(kernels []kernel) drawing {
	seen := repeats{}
	return drawing{Block: eachKernel(kernels, func(k kernel) page.Block {
		code, err := k.program().Source()
		if err != nil {
			return page.Join(k.title(""), page.Note(err.Error()))
		}
		if line, found := seen.of(k, code); found {
			return line
		}
		a := k.dissect()
		remark := fmt.Sprintf("%s of %s", display.Plural(len(listing.Lines(code)), "line"), a.Language)
		if a.Language == anatomy.Assembly {
			remark += " for " + a.Target
		}
		show := listing.Source
		if a.Language == anatomy.OpenCL || a.Language == anatomy.CUDA { // most of its loops are the grid
			show = listing.Code
		}
		return page.Fold(len(seen) <= 3, k.title(remark), show(code, maxKernelView))
	})}
}
