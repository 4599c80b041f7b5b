// Package battery holds the tests that run over every model, and those of the module's structure.
// A new family joins through testkit.Families, and a new kind of model through one entry of variants.
package battery
