package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/param"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// format1Spec is the spec as format 1 saved and hashed it. Its fields and their order must not change.
type format1Spec struct {
	States                       int
	Family                       string
	Columns                      []model.Observed
	Initial                      model.Initial
	Transitions                  model.Transitions
	Order                        string
	Priors, Fix, Share           []string
	Exposure, Trials, KnownState string
	TransitionOn, EmissionOn     []string
	Families                     []model.Family
}

func (s format1Spec) decode() model.Spec {
	return model.Spec{
		States: s.States, Family: s.Family, Columns: s.Columns, Initial: s.Initial, Transitions: s.Transitions, Order: s.Order, Priors: s.Priors, Fix: s.Fix,
		Share: s.Share, Exposure: s.Exposure, Trials: s.Trials, KnownState: s.KnownState, TransitionOn: s.TransitionOn, EmissionOn: s.EmissionOn,
	}
}

// ListFingerprintFields returns the values whose JSON, followed by the data, a group's fingerprint hashes.
// A spec that format 1 can express is encoded as format 1 did, so an unchanged group has one fingerprint in every release.
func ListFingerprintFields(group table.Group, s model.Spec, options fit.Options) []any {
	original := format1Spec{s.States, s.Family, s.Columns, s.Initial, s.Transitions, s.Order, s.Priors, s.Fix, s.Share, s.Exposure, s.Trials, s.KnownState, s.TransitionOn, s.EmissionOn, nil}
	var spec any = original
	if !reflect.DeepEqual(original.decode(), s) {
		spec = EncodeSpec(s)
	}
	return []any{group.Name, fmt.Sprint(group.Err), spec, encodeOptions(options), table.NewLayout(group.Dataset.Data)}
}

// migrateFormat1 converts the key "run" of format 1, whose values are in the order of document.Parameters.
func migrateFormat1(text []byte, document Document) (Run, error) {
	var saved struct {
		Run                 // the keys that format 2 keeps
		Spec    format1Spec `json:"spec"`
		Optima  [][]Number  `json:"optima"`
		Optimum Optimum
		Values  []Number
		Centres [][]Number
	}
	err := json.Unmarshal(text, &saved)
	if err != nil || len(saved.Optima) != len(document.Optima) {
		return Run{}, errors.Join(errors.New("it does not describe a run"), err)
	}
	nameValues := func(numbers []Number) Values {
		values := Values{}
		if len(numbers) != len(document.Parameters) {
			err = fmt.Errorf("it has %d values for %d parameters", len(numbers), len(document.Parameters))
			return nil
		}
		for i, p := range document.Parameters {
			values[p.Name] = numbers[i]
		}
		return values
	}
	run := saved.Run
	run.Spec, run.MLE, run.Optima, run.ModeLocations = EncodeSpec(saved.Spec.decode()), saved.Optimum, slices.Clone(document.Optima), numeric.Map(saved.Centres, nameValues)
	run.MLE.Values = nameValues(saved.Values)
	for i, numbers := range saved.Optima {
		run.Optima[i].Values = nameValues(numbers)
	}
	return run, err
}

// computeFormat1Snapshot returns the default priors and lower bounds of format 1, which its runs do not record.
// The formulas are frozen copies: they must not follow the current defaults.
func computeFormat1Snapshot(data model.Data, spec model.Spec) (model.Snapshot, error) {
	spec.Priors = nil
	m, err := model.Restore(data, spec, model.Snapshot{KeepUnobservedLevels: true}) // for its block names and filled covariates
	if err != nil {
		return model.Snapshot{}, err
	}
	data = m.Data()
	snapshot := model.Snapshot{Encoding: m.Snapshot().Encoding, LowerBounds: map[string]float64{}}
	priors := map[string]string{"pi": "dirichlet(1)", "A": "dirichlet(1)"}
	addCoefficients := func(name, suffix string, terms []string, linkScale float64) {
		matrix, _ := snapshot.Encoding.Encode(data, terms, false, nil) // Restore encoded the same terms
		for _, c := range matrix.Covariates {
			priors[param.JoinName(name, c.Name, suffix)] = fmt.Sprintf("normal(0, %v)", 2.5*(linkScale/c.Scale))
		}
	}
	addCoefficients("eta", "", spec.TransitionOn, 1)
	exposure, _ := data.FindColumn(spec.Exposure)
	for c, column := range spec.Columns {
		y, maxRate, suffix := []float64{}, 0.0, ""
		for t, value := range data.Columns[c].Values {
			switch {
			case math.IsNaN(value):
				continue
			case column.Family == "lognormal":
				value = math.Log(value)
			case spec.Exposure == "":
				maxRate = max(maxRate, value, 1)
			case exposure.Values[t] > 0:
				maxRate = max(maxRate, max(value, 1)/exposure.Values[t])
			}
			y = append(y, value)
		}
		mean, variance := numeric.ComputeMoments(y, slices.Repeat([]float64{1}, len(y)))
		sd := numeric.PositiveOr(math.Sqrt(variance), 1)
		if y = slices.Compact(slices.Sorted(slices.Values(y))); len(spec.Columns) > 1 {
			suffix = column.Name
		}
		muPrior, linkScale := fmt.Sprintf("normal(%v, %v)", mean, 2*max(sd, mean-y[0], y[len(y)-1]-mean)), 1.0
		switch column.Family {
		case "normal", "lognormal", "student_t":
			linkScale = sd
		case "gamma":
			muPrior, sd = fmt.Sprintf("lognormal(%v, 2.5)", math.Log(mean)), numeric.PositiveOr(math.Sqrt(variance), mean)
		case "vonmises":
			muPrior = ""
		}
		minSpacing := sd
		for i := range len(y) - 1 {
			minSpacing = min(minSpacing, y[i+1]-y[i])
		}
		lowerBounds := map[string]float64{"sigma": max(minSpacing/10, 1e-12*sd), "nu": 1}
		for name, prior := range map[string]string{
			"mu": muPrior, "sigma": fmt.Sprintf("lognormal(%v, 2)", math.Log(sd/2)), "nu": "gamma(2, 0.1)", "kappa": "lognormal(1, 2)",
			"lambda": fmt.Sprintf("gamma(1, %v)", 1/numeric.PositiveOr(maxRate, 1)), "phi": "lognormal(2, 2)", "zero": "beta(1, 1)",
			"rate": fmt.Sprintf("lognormal(%v, 3)", math.Log(1/numeric.PositiveOr(mean, 1))), "p": "beta(1, 1)", "B": "dirichlet(1)",
		} {
			priors[param.JoinName(name, suffix)], snapshot.LowerBounds[param.JoinName(name, suffix)] = prior, lowerBounds[name]
		}
		addCoefficients("beta", suffix, spec.EmissionOn, linkScale)
	}
	for _, p := range m.Parameters() {
		if prior := priors[p.Block]; prior != "" && !p.Derived {
			snapshot.Priors, priors[p.Block] = append(snapshot.Priors, p.Block+" ~ "+prior), ""
		}
	}
	return snapshot, nil
}
