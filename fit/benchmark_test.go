package fit_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

func BenchmarkRun(b *testing.B) {
	for _, c := range []struct {
		name   string
		steps  int
		params string
	}{
		{"quakes", 0, `{"pi": "stationary", "A": [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], "lambda": 1}`},
		{"k3-t1k", 1000, testkit.Sticky(3, `"lambda": [2, 8, 20]`)},
		{"k3-t10k", 10_000, testkit.Sticky(3, `"lambda": [2, 8, 20]`)},
		{"k8-t10k", 10_000, testkit.Sticky(8, `"lambda": [1, 5, 12, 22, 36, 55, 80, 110]`)},
		{"normal", 10_000, testkit.Sticky(3, `"family": "normal", "mu": [0, 3, 7], "sigma": [1, 1, 2]`)},
		{"negbinomial", 10_000, testkit.Sticky(3, `"family": "negbinomial", "lambda": [2, 10, 40], "phi": [5, 10, 10]`)},
		{"covariate", 10_000, testkit.Sticky(3, `"lambda": [2, 8, 20], "transition_on": ["x"], "eta_x": [[0, 0.5, -0.5], [0.5, 0, 0], [-0.5, 0.3, 0]]`)},
	} {
		data := testkit.Read(b, testkit.Path("earthquakes.csv"), "count")
		if c.steps > 0 {
			data = testkit.Simulate(b, c.params, testkit.Design(c.steps, 1), 1)
		}
		m, _ := testkit.Load(b, c.params, data)
		b.Run(c.name, func(b *testing.B) {
			var ess, gradients float64
			for seed := uint64(1); b.Loop(); seed++ {
				r, err := fit.Run(b.Context(), data, m.Spec(), fit.Options{Seed: seed})
				require.NoError(b, err)
				minESS := 1e9
				for _, e := range r.Parameters {
					if e.IsSampled() && e.Component != model.InitialComponent {
						minESS = min(minESS, e.ESSBulk)
					}
				}
				ess, gradients = ess+minESS, gradients+float64(r.GradientCount)
			}
			b.ReportMetric(ess/b.Elapsed().Seconds(), "ESS/s")
			b.ReportMetric(gradients/ess, "gradients/ESS")
			b.ReportMetric(gradients/float64(b.N), "gradients")
		})
	}
}
