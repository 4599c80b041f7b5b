// Package report formats results as tables for an 80-column terminal, as CSV,
// and as the JSON documents of the analysis commands.
//
// The Print functions ignore write errors. Pass a [bufio.Writer], whose Flush returns the first.
package report
