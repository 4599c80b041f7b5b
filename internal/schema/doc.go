// Package schema defines the external representation of options and results:
// flag names, the versioned JSON and TOML types, and their migrations.
package schema
