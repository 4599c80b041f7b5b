package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/hmmc-dev/hmmc/internal/app"
	"github.com/hmmc-dev/hmmc/internal/report"
	"github.com/hmmc-dev/hmmc/internal/schema"
)

// addFlag adds a flag under a heading of the help, unless cmd has one of that name.
// The shell completes the choices of a placeholder such as a|b.
func addFlag(cmd *cobra.Command, section, name string, value schema.Value, help string) {
	if cmd.Flags().Lookup(name) != nil {
		return
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().VarPF(value, name, "", help).Annotations = map[string][]string{sectionKey: {section}}
	if choices := value.Type(); strings.Contains(choices, "|") && choices == strings.ToLower(choices) {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(strings.Split(choices, "|"), cobra.ShellCompDirectiveNoFileComp))
	}
}

func addBoolFlag(cmd *cobra.Command, section, name string, variable *bool, help string) {
	cmd.Flags().BoolVar(variable, name, false, help)
	cmd.Flags().Lookup(name).Annotations = map[string][]string{sectionKey: {section}}
}

// addSharedFlags adds the flags that selectors name: a section of the option table, one of its options, "params", "history" or "json".
// A selector such as "!column" excludes an option.
func (c *cli) addSharedFlags(cmd *cobra.Command, selectors ...string) {
	for _, o := range c.ListOptions() {
		if (slices.Contains(selectors, o.Section) || slices.Contains(selectors, o.Name)) && !slices.Contains(selectors, "!"+o.Name) {
			addFlag(cmd, o.Section, o.Name, o.Value, o.Help)
		}
	}
	for _, selector := range selectors {
		switch selector {
		case "Model":
			addFlag(cmd, "Model", "model", schema.NewString(&c.ModelPath, "FILE.toml"), "data, model and sampler flags from a file; flags override it")
		case "params":
			addFlag(cmd, "Model", "params", schema.NewString(&c.ParamsPath, "PARAMS"), "a JSON file of parameters, such as a run's mle.json")
		case "history":
			addFlag(cmd, "Flags", "history", schema.NewValue(&c.History, "run|none", parseHistory), "whether DATA's later rows continue RUN's (default: run)")
		case "json":
			addBoolFlag(cmd, "Output", "json", &c.json, "print a JSON document instead of the table")
		}
	}
}

func parseHistory(text string) (app.History, error) {
	if history := app.History(text); history == app.RunHistory || history == app.NoHistory {
		return history, nil
	}
	return "", errors.New("use run or none")
}

// resolveFlags applies the model file, validates the options and configures the runtime.
func (c *cli) resolveFlags(cmd *cobra.Command, _ []string) error {
	c.HasTableFlags = c.SequenceKey != nil || !reflect.ValueOf(c.Table).IsZero()
	if c.ModelPath != "" {
		text, err := app.ReadSmallFile(c.ModelPath)
		if err != nil {
			return err
		}
		if err := applyModelFile(text, cmd.Flags()); err != nil {
			return fmt.Errorf("%s: %w", c.ModelPath, err)
		}
	}
	c.Resolve()
	if c.Options.MemoryLimit = getAvailableMemory(); c.Options.MemoryLimit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(c.Options.MemoryLimit / 4 * 3)
	}
	if c.Options.Threads > 0 && c.Options.Threads < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(c.Options.Threads)
	}
	if !c.quiet && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" {
		c.bar = report.NewBar(os.Stderr)
		c.Options.Progress = c.bar.Show
	}
	_, err := c.Options.Resolve()
	return cmp.Or(err, c.Table.Validate())
}

// applyModelFile sets those of flags that the command line omits.
func applyModelFile(text []byte, flags *pflag.FlagSet) error {
	settings, err := schema.ReadModelFile(text)
	for _, setting := range settings {
		if flag := flags.Lookup(setting.Flag); flag != nil && !flag.Changed && err == nil {
			err = setting.Apply(flag.Value.(*checkedValue).Value.(schema.Value))
		}
	}
	return err
}

// checkedValue is a flag value that, unless it is a list, can be repeated only with the same text.
type checkedValue struct {
	pflag.Value
	previous *string
}

func (v *checkedValue) Set(text string) error {
	if value, _ := v.Value.(schema.Value); !value.IsList() && v.previous != nil && *v.previous != text {
		return fmt.Errorf("it takes one value and was already given as %q", *v.previous)
	}
	v.previous = &text
	return v.Value.Set(text)
}

// rejectRepeatedFlags wraps each flag of cmd and its subcommands in a checkedValue.
func rejectRepeatedFlags(cmd *cobra.Command) {
	// Define these before wrapping, so that the help does not show them with pflag's suffix "[=true|false]".
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, isWrapped := flag.Value.(*checkedValue); !isWrapped {
			flag.Value = &checkedValue{Value: flag.Value}
		}
	})
	for _, subcommand := range cmd.Commands() {
		rejectRepeatedFlags(subcommand)
	}
}

// requireArguments accepts from minCount to maxCount positional arguments.
func requireArguments(minCount, maxCount int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < minCount || len(args) > maxCount {
			return fmt.Errorf("expected hmmc %s, but got %s; see %s --help", cmd.Use, report.FormatCount(len(args), "argument"), cmd.CommandPath())
		}
		return nil
	}
}
