package table

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/hmmc-dev/hmmc/internal/timeaxis"
	"github.com/hmmc-dev/hmmc/model"
)

// Layout is the metadata that ReadData needs in addition to the output of WriteData.
type Layout struct {
	Columns   []ColumnLayout `json:"columns"`
	Ends      []int          `json:"ends"`
	Sequences []string       `json:"sequences,omitempty"`
	// TimeAxis is nil if each sequence counts its steps from 1.
	TimeAxis *model.TimeAxis `json:"clock,omitempty"`
}

// ColumnLayout is a model.Column without its values.
type ColumnLayout struct {
	Name   string   `json:"name"`
	Levels []string `json:"symbols,omitempty"`
	// IsCensored is set if a cell may be a bound, such as <5.
	IsCensored bool `json:"censored,omitzero"`
}

// NewLayout returns the Layout of data.
func NewLayout(data model.Data) Layout {
	layout := Layout{Ends: data.Ends, Sequences: data.Sequences}
	for _, column := range data.Columns {
		layout.Columns = append(layout.Columns, ColumnLayout{column.Name, column.Levels, column.Censoring != nil})
	}
	if axis := data.TimeAxis; axis.Times != nil {
		axis.Times, layout.TimeAxis = nil, &axis
	}
	return layout
}

// newISOAxis returns an axis that formats times in ISO 8601, and timestamps in UTC.
func newISOAxis(axis model.TimeAxis) model.TimeAxis {
	return model.TimeAxis{Unit: axis.Unit, Day: axis.Day, Sunday: axis.Sunday}
}

// WriteData writes the columns sequence, time and then those of data. A missing value is an empty cell.
func WriteData(w io.Writer, data model.Data) error {
	out, axis := NewWriter(w), newISOAxis(data.TimeAxis)
	if data.TimeAxis.Offset != 0 {
		axis.Layout = "%Y-%m-%dT%H:%M:%S.%FZ"
	}
	out.WriteText("sequence", "time")
	for _, column := range data.Columns {
		if _, err := indexLevels(column.Levels); err != nil {
			return err
		}
		out.WriteText(column.Name)
	}
	err := out.EndRow()
	for s := 0; s < len(data.Ends) && err == nil; s++ {
		name := data.SequenceName(s)
		begin, end := data.SequenceRange(s)
		for t := begin; t < end && err == nil; t++ {
			switch out.WriteText(name); {
			case data.TimeAxis.Times == nil:
				out.WriteInt(t - begin + 1)
			case axis.Unit == timeaxis.Numbers, axis.Unit == timeaxis.TimeOfDay && data.TimeAxis.Times[t] >= 86400:
				out.WriteFloat(data.TimeAxis.Times[t])
			default:
				out.WriteTime(axis, data.TimeAxis.Times[t])
			}
			for _, column := range data.Columns {
				out.WriteValue(column, t)
			}
			err = out.EndRow()
		}
	}
	return out.Flush()
}

// indexLevels maps each level, in the form that is written and scanned, to its index.
func indexLevels(levels []string) (map[string]float64, error) {
	codes := map[string]float64{}
	for code, level := range levels {
		cell := string(trimPadding([]byte(escapeFormula(level))))
		if _, assigned := codes[cell]; assigned || cell == "" {
			return nil, fmt.Errorf("the level %s is indistinguishable from another, or from a missing value", quoteText(level))
		}
		codes[cell] = float64(code)
	}
	return codes, nil
}

// ReadData is the inverse of WriteData. It does not restore Source and Rows.
func ReadData(r io.Reader, layout Layout) (model.Data, error) {
	data := model.Data{Ends: layout.Ends, Sequences: layout.Sequences}
	steps := data.StepCount()
	if steps <= 0 || steps > MaxRows || steps*len(layout.Columns) > MaxValues || data.Ends[0] <= 0 || !slices.IsSorted(data.Ends) ||
		data.Sequences != nil && len(data.Sequences) != len(data.Ends) {
		return model.Data{}, errors.New("the description of the saved data is corrupt")
	}
	if layout.TimeAxis != nil {
		data.TimeAxis = *layout.TimeAxis
		data.TimeAxis.Times = make([]float64, steps)
	}
	codes := make([]map[string]float64, len(layout.Columns))
	for j, column := range layout.Columns {
		data.Columns = append(data.Columns, model.Column{Name: column.Name, Levels: column.Levels, Values: make([]float64, steps)})
		var err error
		if codes[j], err = indexLevels(column.Levels); err != nil {
			return model.Data{}, err
		}
	}
	s, axis, t := scanner{reader: r, delimiter: ','}, newISOAxis(data.TimeAxis), 0
	var parser timestampParser
	for s.scanRow(); s.scanRow(); t++ {
		ok := t < steps && len(s.cells) == 2+len(codes) && s.line[len(s.line)-1] == '\n'
		if ok && data.TimeAxis.Times != nil {
			data.TimeAxis.Times[t], ok = parseSavedTime(s.cells[1], &axis, &parser)
		}
		for j := 0; ok && j < len(codes); j++ {
			switch cell, values := s.cells[2+j], data.Columns[j].Values; {
			case len(cell) == 0:
				values[t] = math.NaN()
			case len(codes[j]) > 0:
				values[t], ok = codes[j][string(cell)]
			default:
				number, censoring := cutCensoring(cell)
				values[t], ok = parseNumber(number, '.')
				ok = ok && (censoring == model.Exact || layout.Columns[j].IsCensored)
				setCensoring(&data.Columns[j], t, censoring)
			}
		}
		if !ok {
			return model.Data{}, fmt.Errorf("row %d of the saved data is corrupt", s.row)
		}
	}
	if s.err != nil {
		return model.Data{}, fmt.Errorf("the saved data: %w", s.err)
	}
	if t < steps {
		return model.Data{}, fmt.Errorf("the saved data are truncated: %s of %s", formatCount(t, "row"), formatThousands(steps))
	}
	return data, nil
}

func parseSavedTime(cell []byte, axis *model.TimeAxis, parser *timestampParser) (float64, bool) {
	var st timeaxis.Timestamp
	if axis.Unit != timeaxis.Numbers && parser.parse(cell, &st) {
		return st.ToTime(axis)
	}
	return parseNumber(cell, '.')
}
