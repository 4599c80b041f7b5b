// Package timeaxis represents times as numbers in a unit, and does the calendar arithmetic on them.
//
// An [Axis] converts between those numbers and dates, formats them, and extends them beyond the data.
// [Sequences] infers the step of observed times and rounds them to a grid. Package table parses the text.
package timeaxis
