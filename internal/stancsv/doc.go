// Package stancsv reads and writes Markov chains in CmdStan's CSV layout.
package stancsv
