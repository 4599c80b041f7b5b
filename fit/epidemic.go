package fit

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hmmc-dev/hmmc/message"
	"github.com/hmmc-dev/hmmc/model"
)

// Weekly counts with lags and an annual season have one epidemic a year. With few years, BIC counts the weeks as evidence, although
// a trend, a second period or a harmonic rests on those few epidemics, and then forecasts badly. bench/forecasts/run.sh measures these rules.
const (
	maxShortYearCount = 6
	// shrunkHarmonicsPrior applies to every harmonic but the first.
	shrunkHarmonicsPrior = "beta ~ normal(0, 0.03)"
)

// isShortWeeklyCounts reports whether the data are one column of weekly counts over few years. The year is then periods[0].
func (space *searchSpace) isShortWeeklyCounts(families []model.Family) bool {
	return len(space.periods) == 1 && math.Round(space.periods[0]) == 52 && float64(space.data.StepCount()) < maxShortYearCount*space.periods[0] &&
		len(families) == 1 && families[0].Kind() == model.Counts
}

// hasFewEpidemics reports whether s models short weekly counts with lags and an annual season.
func (space *searchSpace) hasFewEpidemics(s structure) bool {
	return space.isShortWeekly && max(s.lags, space.spec.Lags) > 0 && s.harmonics[0] > 0 && !slices.Contains([]string{"normal", "student_t"}, space.groups[0].families[s.families[0]].name)
}

// shrinkSeason returns the Spec of chosen. With few epidemics, and no prior or fixed value of the user's, the season
// gets every harmonic and shrunkHarmonicsPrior: the number that BIC selects is too small in some years and too large in others.
// The trend and other seasons are removed. More than two states keep their terms, because with these changes their forecasts can explode.
func (space *searchSpace) shrinkSeason(chosen *candidate) (spec model.Spec, notes []message.Text) {
	if !space.hasFewEpidemics(chosen.structure) || chosen.states > 2 || len(space.spec.Priors)+len(space.spec.Fix) > 0 {
		return chosen.model.Spec(), nil
	}
	s := chosen.structure
	s.trend, s.harmonics = false, [maxSeasons]int{maxHarmonics}
	spec = space.buildSpec(s)
	block := strings.ReplaceAll(fmt.Sprintf("beta_season_%.6g_%d", space.periods[0], maxHarmonics), ".", "_")
	spec.Priors = []string{shrunkHarmonicsPrior, block + "_sin1 ~ normal(0, 1)", block + "_cos1 ~ normal(0, 1)"}
	return spec, []message.Text{message.Format("With under %d years of weekly counts, the only term is the annual season. It gets %d harmonics, and a prior shrinks all but the first; the MLE is not shrunk.", maxShortYearCount, maxHarmonics)}
}

// hasShrunkSeason reports whether the priors of spec are those of shrinkSeason.
func hasShrunkSeason(spec model.Spec) bool {
	return len(spec.Priors) == 3 && spec.Priors[0] == shrunkHarmonicsPrior && strings.HasPrefix(spec.Priors[1], "beta_season_")
}

// isShrunkHarmonic reports whether shrinkSeason shrinks p, which then depends on its prior by design.
func isShrunkHarmonic(spec model.Spec, p model.Parameter) bool {
	return hasShrunkSeason(spec) && "beta ~ "+p.Prior == shrunkHarmonicsPrior
}
