package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/hmmc-dev/hmmc/hmm"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// release is set by the linker in a release archive.
var release string

func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version, "(devel)")
	}
	return cmp.Or(release, "(devel)")
}

func (c *cli) newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  requireArguments(0, 0),
		Run: func(*cobra.Command, []string) {
			fmt.Fprintf(c.stdout, "hmmc %s (%s, %s/%s, %s kernel, run format %d)\n", c.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH, hmm.DetectInstructionSet(8), schema.Format)
		},
	}
}
