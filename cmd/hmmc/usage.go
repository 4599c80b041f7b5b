package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hmmc-dev/hmmc/internal/report"
)

// sectionKey annotates a flag with its heading in the help.
const sectionKey = "section"

var sections = []string{"Flags", "Data", "File", "Model", "Sampler", "Groups", "Chain files", "Output"}

// printUsage prints the part of --help that follows the description.
func printUsage(cmd *cobra.Command) error {
	w := cmd.OutOrStderr()
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "Usage:\n  %s COMMAND [flags]\n\nCommands:\n", cmd.CommandPath())
	} else {
		fmt.Fprintf(w, "Usage:\n  %s\n", cmd.UseLine())
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(w, "  %-11s %s\n", sub.Name(), sub.Short)
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	for _, heading := range sections {
		set := pflag.NewFlagSet(heading, pflag.ContinueOnError)
		set.SortFlags = false
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if section := f.Annotations[sectionKey]; slices.Contains(section, heading) || section == nil && heading == sections[0] {
				set.AddFlag(f)
			}
		})
		if set.HasAvailableFlags() {
			fmt.Fprintf(w, "\n%s:\n%s", heading, set.FlagUsagesWrapped(report.Width))
		}
	}
	return nil
}
