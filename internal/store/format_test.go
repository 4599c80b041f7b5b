package store

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/schema"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

// Each draw's log_prior__ was computed by the release that wrote the run.
func TestGoldenRunsKeepTheirPriors(t *testing.T) {
	for format := 1; format <= schema.Format; format++ {
		for _, name := range []string{"plain", "rich", "families/north"} {
			run, err := Open(testkit.Path(fmt.Sprintf("format-%d/%s", format, name)))
			require.NoError(t, err)
			sampling, err := run.ReadSampling(t.Context())
			require.NoError(t, err)
			e := run.Maximum.Model.NewPosterior(model.Kernel)
			gradient, quantities := make([]float64, e.Dim()), make([]float64, e.QuantityCount())
			for d, draw := range sampling.Chains[0].Draws {
				e.LogDensity(e.Unconstrain(draw, 0), gradient)
				e.WriteQuantities(quantities)
				assert.InDelta(t, sampling.Chains[0].Info[d].LogPrior, quantities[len(quantities)-1], 1e-8, "format %d, %s", format, name)
			}
		}
	}
}

func TestFormat1KeepsLowerBoundsAndUnobservedLevels(t *testing.T) {
	run, err := Open(testkit.Path("format-1/families/north"))
	require.NoError(t, err)
	m := run.Maximum.Model
	assert.InDeltaMapValues(t, map[string]float64{"sigma_size": 0.0030000000000000248, "sigma_log": 0.0003843694674563025, "sigma_mass": 0.0030000000000000248}, m.Snapshot().LowerBounds, 1e-15)
	assert.True(t, slices.ContainsFunc(m.Parameters(), func(p model.Parameter) bool { return p.Name == "beta_shift_z_count[1]" }))
}

func TestFormat1ValueCountIsValidated(t *testing.T) {
	dir := copyFormat1Run(t, "plain")
	writeText(t, dir, summaryFile, strings.Replace(readText(t, dir, summaryFile), `"values": [`, `"values": [1,`, 1))
	_, err := Open(dir)
	assert.ErrorContains(t, err, "values for")
}

func TestSavedPriorsOverrideCurrentDefaults(t *testing.T) {
	contents := fitSimulated(t, `{"family": "normal", "pi": [0.5, 0.5], "A": [[0.9, 0.1], [0.2, 0.8]], "mu": [0, 5], "sigma": 1}`, model.Spec{States: 2})
	current := contents.Result.Model
	for _, lowerBounds := range []map[string]float64{{"sigma": 0.25}, {"sigma": 0}} {
		other, err := model.Restore(contents.Dataset.Data, current.Spec(), model.Snapshot{
			Priors: []string{"A[1] ~ dirichlet(7, 2)", "A[2] ~ dirichlet(2, 7)", "mu ~ cauchy(0.1, 3)"}, LowerBounds: lowerBounds,
		})
		require.NoError(t, err)
		contents.Result.Model = other
		run, err := Open(saveRun(t, contents))
		require.NoError(t, err)
		assert.Empty(t, run.Maximum.Model.Spec().Priors)
		assert.Equal(t, other.Snapshot(), run.Maximum.Model.Snapshot())
		assert.NotEqual(t, current.Snapshot().Priors, run.Maximum.Model.Snapshot().Priors)
	}
}

func TestFingerprintDependsOnEverySpecField(t *testing.T) {
	groups := []table.Group{{Name: "a", Dataset: table.Dataset{Data: model.Series([]int{1, 2, 3})}}}
	computeFingerprint := func(spec model.Spec) string {
		return NewManifest("g", groups, spec, fit.Options{Seed: 1}).Groups[0].Fingerprint
	}
	// A new field or option must not change the fingerprint while it has its zero value.
	require.Equal(t, "0bc1b80709a9e697e0110da6bf7f93e1", computeFingerprint(model.Spec{}))
	for _, field := range reflect.VisibleFields(reflect.TypeFor[model.Spec]()) {
		var spec model.Spec
		switch value := reflect.ValueOf(&spec).Elem().FieldByIndex(field.Index); {
		case field.Name == "Families": // the command has no custom families
			continue
		case value.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		case value.Kind() == reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		default:
			value.Set(reflect.ValueOf(1).Convert(field.Type))
		}
		assert.NotEqual(t, computeFingerprint(model.Spec{}), computeFingerprint(spec), field.Name)
	}
}

func TestFingerprintDependsOnCensoring(t *testing.T) {
	fingerprints := map[string]bool{}
	for _, censoring := range [][]model.Censoring{nil, {model.Below, model.Exact}, {model.AtMost, model.Exact}, {model.Exact, model.Below}} {
		data := model.Series([]int{5, 5})
		data.Columns[0].Censoring = censoring
		fingerprints[NewManifest("g", []table.Group{{Name: "a", Dataset: table.Dataset{Data: data}}}, model.Spec{}, fit.Options{Seed: 1}).Groups[0].Fingerprint] = true
	}
	assert.Len(t, fingerprints, 4)
}

func ExampleOpen() {
	run, err := Open(testkit.Path("format-1/plain"))
	if err != nil {
		panic(err)
	}
	fmt.Printf("%d states, log-likelihood %.2f\n", run.Maximum.Model.States(), run.Maximum.LogLikelihood)
	// Output: 3 states, log-likelihood -328.53
}
