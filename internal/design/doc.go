// Package design turns terms such as "temp", "factor(hour)*weekday" and "season(52,2)"
// into the columns of a design matrix. An [Encoding] is fitted once, and then
// encodes any other data identically.
package design
