//go:build unix

// Command matrix times every command, and the same work through the Go API, over
// families, numbers of states and shapes of data. It prints Markdown tables of seconds.
//
//	go run ./bench/matrix HMMC [PART OF A CASE'S NAME]
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hmmc-dev/hmmc/analysis"
	"github.com/hmmc-dev/hmmc/fit"
	"github.com/hmmc-dev/hmmc/internal/table"
	"github.com/hmmc-dev/hmmc/internal/testkit"
	"github.com/hmmc-dev/hmmc/model"
)

type job struct {
	name, params          string
	sequenceCount, length int
}

func listJobs() (all []job) {
	for _, c := range [][3]int{{3, 1, 100}, {3, 1, 10_000}, {3, 1, 100_000}, {3, 1, 1_000_000}, {3, 10_000, 10}, {2, 1, 10_000}, {8, 1, 10_000}, {16, 1, 10_000}, {32, 1, 10_000}} {
		rates := "2"
		for k := 2; k <= c[0]; k++ {
			rates = fmt.Sprint(rates, ",", 2*k*k)
		}
		all = append(all, job{fmt.Sprintf("poisson, K=%d, %d x %d", c[0], c[1], c[2]), testkit.Sticky(c[0], `"lambda": [`+rates+`]`), c[1], c[2]})
	}
	for _, family := range slices.Sorted(maps.Keys(testkit.Families)) {
		if params := testkit.FamilyParams(family, ""); family != "poisson" {
			all = append(all, job{family + ", K=2, 1 x 10000", strings.Replace(params, `, "trials": "n"`, "", 1), 1, 10_000})
		}
	}
	return all
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: matrix HMMC [PART OF A CASE'S NAME]")
	}
	hmmc, root := must(filepath.Abs(os.Args[1])), must(os.MkdirTemp("", "matrix"))
	defer os.RemoveAll(root)
	selected := slices.DeleteFunc(listJobs(), func(j job) bool { return !strings.Contains(j.name, strings.Join(os.Args[2:], " ")) })
	printTable := func(columns []string, measure func(j job, directory string) row) {
		fmt.Printf("| Case | %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)+1))
		for i, j := range selected {
			fmt.Printf("| %s | %s |\n", j.name, strings.Join(measure(j, filepath.Join(root, strconv.Itoa(i))), " | "))
		}
	}
	// The commands run first, because a child's peak memory includes that of this process.
	printTable([]string{"simulate", "score", "mle", "fit", "fit, MB", "compare", "diagnose", "decode", "forecast", "report", "select 1-3"},
		func(j job, directory string) row { return j.timeCommands(hmmc, directory) })
	fmt.Println()
	printTable([]string{"fit.Run", "Intervals", "Decode", "Forecast"}, job.timeCalls)
}

// row is the cells of one case.
type row []string

func (r *row) measure(task func()) {
	start := time.Now()
	task()
	*r = append(*r, strconv.FormatFloat(time.Since(start).Seconds(), 'f', 2, 64))
}

func (j job) parseSpec() model.Spec {
	var params model.Params
	must(0, json.Unmarshal([]byte(j.params), &params))
	return model.Spec{States: params.Spec.States, Family: params.Spec.Columns[0].Family}
}

// timeCommands also writes data.csv to directory, for timeCalls.
func (j job) timeCommands(hmmc, directory string) (cells row) {
	runCommand := func(output, line string) (peakMB int64) {
		c := exec.Command(hmmc, strings.Fields(line)...)
		file := must(os.Create(filepath.Join(directory, output)))
		defer file.Close()
		c.Dir, c.Stdout = directory, file
		cells.measure(func() { _ = c.Run() })
		if status := c.ProcessState.ExitCode(); status != 0 {
			cells[len(cells)-1] += fmt.Sprintf(" (exit %d)", status)
		}
		return c.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	}
	must(0, os.Mkdir(directory, 0o755))
	must(0, os.WriteFile(filepath.Join(directory, "params.json"), []byte(j.params), 0o644))
	const data = "data.csv --column y --sequence sequence"
	spec := j.parseSpec()
	fitArguments := fmt.Sprintf("%s --family %s --seed 1 --states ", data, spec.Family)

	runCommand("data.csv", fmt.Sprintf("simulate --params params.json --seed 1 --length %d --sequences %d", j.length, j.sequenceCount))
	runCommand("out", "score "+data+" --params params.json")
	runCommand("out", fmt.Sprint("mle ", fitArguments, spec.States))
	peak := runCommand("out", fmt.Sprint("fit ", fitArguments, spec.States, " --out run"))
	cells = append(cells, fmt.Sprint(peak))
	for _, line := range []string{"compare run", "diagnose run", "decode run", "forecast run --horizon 10", "report run", "select " + fitArguments + "1-3"} {
		runCommand("out", line)
	}
	return cells
}

func (j job) timeCalls(directory string) (cells row) {
	ctx, file := context.Background(), must(os.Open(filepath.Join(directory, "data.csv")))
	defer file.Close()
	dataset := must(table.Read(ctx, "data.csv", file, table.Options{Columns: []string{"y"}, Sequence: "sequence"}))
	var r *fit.Result
	cells.measure(func() { r = must(fit.Run(ctx, dataset.Data, j.parseSpec(), fit.Options{Seed: 1})) })
	cells.measure(func() { must(analysis.Intervals(ctx, r.Maximum, analysis.IntervalOptions{})) })
	cells.measure(func() { must(analysis.Decode(ctx, r)) })
	cells.measure(func() { must(analysis.Forecast(ctx, r, analysis.Horizon{Steps: 10})) })
	return cells
}
