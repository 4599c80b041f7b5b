package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/numeric"
	"github.com/hmmc-dev/hmmc/internal/parallel"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/model"
)

// SimulateRequest holds the options of Simulate.
type SimulateRequest struct {
	Length, SequenceCount int
	DesignPath            string
}

// Simulate draws states and observations from --params.
func (s *Session) Simulate(ctx context.Context, r SimulateRequest) (*Response, error) {
	params, err := readParams(s.ParamsPath)
	if err != nil {
		return nil, err
	}
	params.Spec.KnownState = "" // no state is known before it is drawn
	inputs, err := s.buildDesign(ctx, r, params.Spec)
	if err != nil {
		return nil, err
	}
	m, values, err := params.Load(params.AddMissingColumns(inputs))
	if err != nil {
		return nil, prefixError(s.ParamsPath, err)
	}
	options, _ := s.Options.Resolve() // already validated
	if s.PrintNotes(m.Notes()...); s.Seed == nil {
		s.printNotef("Simulated with --seed %d.", options.Seed)
	}
	instance := m.NewInstance(values)
	data, states := instance.Simulate(parallel.NewRandom(options.Seed, "simulate", 0), false)
	if err := instance.CheckStability(data, states); err != nil {
		return nil, prefixError(s.ParamsPath, err)
	}
	names := numeric.Map(data.Columns, func(c model.Column) string { return c.Name })
	if len(m.Families()) == 1 && !slices.ContainsFunc(inputs.Columns, func(c model.Column) bool { return c.Name == "y" }) {
		names[0] = "y"
	}
	return &Response{Write: func(w io.Writer) error {
		writer := table.NewWriter(w)
		writer.WriteText(append([]string{"sequence", "time", "state"}, names...)...)
		err := writer.EndRow()
		for sequence := 0; sequence < len(data.Ends) && err == nil; sequence++ {
			name := data.SequenceName(sequence)
			for t, end := data.SequenceRange(sequence); t < end && err == nil; t++ {
				writer.WriteText(name)
				writer.WriteTime(data.TimeAxis, data.TimeAt(t))
				writer.WriteInt(int(states[t]) + 1)
				for _, column := range data.Columns {
					writer.WriteValue(column, t)
				}
				err = writer.EndRow()
			}
		}
		return writer.Flush()
	}}, nil
}

// buildDesign returns the steps to simulate, with the columns that spec reads.
func (s *Session) buildDesign(ctx context.Context, r SimulateRequest, spec model.Spec) (data model.Data, err error) {
	options := s.Table
	options.NoObservations = true
	if options.Extra, err = spec.ListInputs(); err != nil {
		return data, prefixError(s.ParamsPath, err)
	}
	sequenceCount, maxStepCount := cmp.Or(r.SequenceCount, 1), min(table.MaxRows, table.MaxValues/len(spec.Columns))
	switch {
	case r.DesignPath != "":
		dataset, err := s.readTable(ctx, r.DesignPath, options, spec)
		if data = dataset.Data; err == nil && (r.SequenceCount > 0 && r.SequenceCount != len(data.Ends) || r.Length > 0 && r.Length*len(data.Ends) != data.StepCount()) {
			err = fmt.Errorf("%s sets the steps, %d in all; leave out --length and --sequences", r.DesignPath, data.StepCount())
		}
		return data, err
	case options.Extra != nil:
		return data, fmt.Errorf("the model reads the columns %q; give them with --design FILE", options.Extra)
	case r.Length == 0:
		return data, errors.New("say how many steps to draw with --length T, or give them with --design FILE")
	case r.Length*sequenceCount > maxStepCount:
		return data, fmt.Errorf("%d steps exceed the limit of %d; draw fewer", r.Length*sequenceCount, maxStepCount)
	}
	for sequence := range sequenceCount {
		data.Ends = append(data.Ends, (sequence+1)*r.Length)
	}
	return data, nil
}
