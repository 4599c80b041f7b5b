// Package app implements the workflow of each command: a method of [Session] takes
// a request and returns a [Response]. The caller parses the flags and does the printing.
package app
