//go:build generate

package main

import (
	"flag"
	"log"

	"github.com/mmcloughlin/avo/build"
)

func main() {
	part := flag.String("part", "", "output to generate: math, recursion or unrolled")
	flag.Parse()
	switch *part {
	case "math":
		generateAssembly(emitExp, emitLog, emitArithmetic)
	case "recursion":
		generateAssembly(emitRecursionKernels)
	case "unrolled":
		if err := writeUnrolledKernels(flag.Lookup("out").Value.String()); err != nil {
			log.Fatal(err)
		}
	default:
		log.Fatalf("unknown -part %q; expected math, recursion or unrolled", *part)
	}
}

func generateAssembly(emitters ...func()) {
	build.ConstraintExpr("!noasm")
	for _, emit := range emitters {
		emit()
	}
	build.Generate()
}
