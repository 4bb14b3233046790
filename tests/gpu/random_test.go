package gpu

import (
	"slices"
	"testing"

	"github.com/gradbook/gradbook/compiler"
	"github.com/gradbook/gradbook/tensorlib/tensor"
)

func drawn(device string, draw func() T) (result T) {
	on(device, func() {
		tensor.Seed(7)
		tensor.Rand(3) // the stream goes on alike
		result = draw()
	})
	return result
}

func TestOneSeedIsOneStream(t *testing.T) {
	device := gpu(t)
	for name, draw := range map[string]func() T{
		"Rand":     func() T { return tensor.Rand(13, 44) },
		"RandInt":  func() T { return tensor.RandInt(-5, 1<<40, 13, 44) },
		"RandPerm": func() T { return tensor.RandPerm(11) },
		"Randn":    func() T { return tensor.Randn(13, 44) },
	} {
		if testing.Short() && name != "Rand" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			want, got := drawn("ref", draw), inputs{drawn(device, draw), drawn("cpu", draw)}
			if name != "RandPerm" {
				k := lastKernel(drawn(device, draw), family(device))
				got = append(got, tensor.Run(must(k.Lower(compiler.Upcast(0, 4), compiler.Local(0, 11))))[0])
			}
			for _, g := range got {
				if name == "Randn" {
					near(t, g, want, 1e-6)
				} else if !slices.Equal(g.Float64s(), want.Float64s()) {
					t.Errorf("%s gives %v, and ref %v", g.Device(), g, want)
				}
			}
		})
	}
}
