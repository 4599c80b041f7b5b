// Package store writes a run directory atomically, and opens it.
//
// A run directory is self-contained. It holds the data as they were read, the
// model, the MLE and the chains. Package schema defines its JSON types.
package store
