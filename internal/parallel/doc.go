// Package parallel runs indexed tasks concurrently, with results that depend only on the
// task indices and not on the thread count.
package parallel
