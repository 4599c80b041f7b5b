// Package table reads delimited text and workbooks into model.Data, and writes CSV.
//
// Row order and gaps are part of the model, so ambiguous input is an error that names the option to set. Reading has
// four stages: a sample of rows determines the delimiter, the header and the column roles; the used columns are stored
// as front-coded text; column scans determine the number and date formats; and the rows are sorted by time and assigned
// to steps.
package table
