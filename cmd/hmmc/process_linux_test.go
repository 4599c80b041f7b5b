package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hmmc-dev/hmmc/internal/store"
	"github.com/hmmc-dev/hmmc/internal/testkit"
)

func TestClosedPipeSavesRunAndFullDeviceFails(t *testing.T) {
	dir := t.TempDir()
	reader, closed, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	cmd := exec.Command("hmmc", "fit", testkit.Path("two-regimes.csv"), "--states", "2", "--seed", "1", "--no-report", "--out", dir)
	cmd.Stdout, cmd.Stderr = closed, closed
	require.NoError(t, cmd.Run())
	_, err = store.Open(dir)
	require.NoError(t, err)

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	var errorOutput bytes.Buffer
	cmd = exec.Command("hmmc", "simulate", "--params", dir+"/mle.json", "--length", "5")
	cmd.Stdout, cmd.Stderr = full, &errorOutput
	require.Error(t, cmd.Run())
	assert.Equal(t, exitEnvironment, cmd.ProcessState.ExitCode())
	assert.Contains(t, errorOutput.String(), "no space left")
}

func TestInterruptStopsBlockedRead(t *testing.T) {
	cmd := exec.Command("hmmc", "mle", "-")
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = in.Write([]byte(strings.Repeat("3\n1\n", 1<<17))) // more than a pipe holds, so the command has begun to read
	require.NoError(t, err)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.Error(t, cmd.Wait())
	assert.Equal(t, exitInterrupted, cmd.ProcessState.ExitCode())
}

// readUserTime returns the user CPU time of process pid, or 0 if there is no such process.
func readUserTime(pid int) time.Duration {
	const userTimeIndex, tick = 13, 10 * time.Millisecond
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	tickCount, _ := strconv.Atoi(strings.Fields(string(text))[userTimeIndex])
	return time.Duration(tickCount) * tick
}

func TestInterruptedForceKeepsPreviousRun(t *testing.T) {
	dir := t.TempDir()
	args := []string{"fit", testkit.Path("two-regimes.csv"), "--states", "2", "--no-report", "--out", dir + "/run", "--force"}
	readDocument(t, dir, args...)
	before := readDraws(t, dir+"/run")
	cmd := exec.Command("hmmc", append(args, "--draws", "1000000", "--engine", "tape")...)
	require.NoError(t, cmd.Start())
	// The maximum takes a fraction of this CPU time, so the command is sampling.
	assert.Eventually(t, func() bool { return readUserTime(cmd.Process.Pid) > time.Second }, time.Minute, 20*time.Millisecond)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.Error(t, cmd.Wait())
	assert.Equal(t, exitInterrupted, cmd.ProcessState.ExitCode())
	assert.Equal(t, before, readDraws(t, dir+"/run"))
}
