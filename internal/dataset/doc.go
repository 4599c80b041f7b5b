// Package dataset defines the in-memory series that models are fitted to, and the
// coding of their distinct values. Package model exports its types.
package dataset
