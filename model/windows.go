package model

import (
	"slices"

	"github.com/hmmc-dev/hmmc/internal/dataset"
)

// WindowRequest specifies a subsample of a long series.
type WindowRequest struct {
	// StepCount is the approximate total length of the evenly spaced windows.
	StepCount int
	// Length is the largest length of one window.
	Length int
	// Centres lists further steps that each get a window.
	Centres []int
	// Prefixes makes each window begin at the start of its sequence, where the initial distribution
	// is exact, and makes StepCount a bound. A model with a structural zero always gets prefixes.
	Prefixes bool
}

// SelectWindows returns disjoint windows in ascending order. If the data have
// at most request.StepCount steps, the windows are the sequences.
func (m *Model) SelectWindows(request WindowRequest) (windows []Window) {
	data, total := m.data, m.data.StepCount()
	if total <= request.StepCount {
		for s := range data.Ends {
			begin, end := data.SequenceRange(s)
			windows = append(windows, Window{Begin: begin, End: end})
		}
		return windows
	}
	centres, meanLength := slices.Clone(request.Centres), min(request.Length, total/len(data.Ends))
	for i, n := 0, max(request.StepCount/meanLength, min(request.StepCount, 1)); i < n; i++ {
		centres = append(centres, (2*i+1)*total/(2*n))
	}
	slices.Sort(centres)
	previousEnd, remaining := 0, total
	if request.Prefixes {
		remaining = request.StepCount
	}
	for _, t := range centres {
		begin, end := data.SequenceRange(data.FindSequence(t))
		if !request.Prefixes && !m.HasStructuralZero() {
			begin = max(begin, min(t-request.Length/2, end-request.Length))
		} else if begin < previousEnd {
			continue
		}
		if w := (Window{Begin: max(begin, previousEnd), End: min(begin+min(request.Length, remaining), end)}); w.End > w.Begin {
			windows, previousEnd, remaining = append(windows, w), w.End, remaining-(w.End-w.Begin)
		}
	}
	return windows
}

// Subset returns the model on windows of its data, each as a separate sequence.
func (m *Model) Subset(windows []Window) *Model {
	subset := *m
	if err := subset.bindData(m.data.Subset(windows), bindOptions{parent: m, parentSteps: dataset.ListSteps(windows)}); err != nil {
		panic(err) // the model has already accepted these values
	}
	return &subset
}

// Subsample returns the model on the windows that request selects, or m itself if those cover the data.
func (m *Model) Subsample(request WindowRequest) *Model {
	if m.data.StepCount() <= request.StepCount {
		return m
	}
	return m.Subset(m.SelectWindows(request))
}
