// Package diagnostics computes diagnostics of Monte Carlo draws, passed as slices.
//
//   - [Summarise] returns a quantity's moments, quantiles, R-hat and effective sample sizes.
//   - [RelabelByStephens] and [RelabelByPivot] undo label switching, and [CountLabellings] summarises it.
//   - [ParetoSmoother] stabilises importance weights and estimates their Pareto k-hat.
//   - [PowerScaling] measures the sensitivity of a posterior to its prior.
//   - [UniformityPValue] tests calibration.
//
// An undefined statistic, such as the R-hat of a constant, is NaN. Arguments of the wrong shape cause a panic.
package diagnostics
