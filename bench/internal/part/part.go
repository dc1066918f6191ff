//go:build linux

// Package part is what each part of the benchmark is given. A part runs in a process and a network
// namespace of its own, and prints each result as it comes, so that its failure loses no other.
package part

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/results"
)

// Lab holds a part's settings and files.
type Lab struct {
	results.Settings
	Name     string
	Programs string // the directory of the executables, and of a file "secret" for Caucus
	Dir      string // an empty directory
	Matrix   string // the CSV file of the regions' round trips
}

// Report hands a result to the run.
func (l Lab) Report(record results.Record) {
	if trouble := record.Failed + record.Skipped; trouble != "" {
		log.Printf("%s: %s", l.Name, trouble)
	}
	if err := json.NewEncoder(os.Stdout).Encode(record); err != nil {
		log.Print(err)
	}
}

// Recorder reports one measurement for a row. A cell shows the median of its measurements.
type Recorder func(row string, value float64)

// Column returns the recorder for one column of a table.
func (l Lab) Column(table, column string) Recorder {
	return func(row string, value float64) {
		l.Report(results.Record{Figure: &results.Figure{Table: table, Row: row, Column: column, Value: value}})
	}
}

// Skip reports that something was not measured, and why.
func (l Lab) Skip(why string) { l.Report(results.Record{Skipped: why}) }

// Try runs one step within a time limit. If it fails, that is reported and the part goes on.
func (l Lab) Try(ctx context.Context, what string, limit time.Duration, step func(context.Context) error) {
	if ctx.Err() != nil {
		return
	}
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took over %v", limit))
	defer cancel()
	start := time.Now()
	if err := step(limited); err != nil {
		l.Report(results.Record{Failed: fmt.Sprintf("%s: %v", what, errors.Join(context.Cause(limited), err))})
	}
	log.Printf("%s: %s took %.0f s.", l.Name, what, time.Since(start).Seconds())
}

// Path returns that of a file in Programs.
func (l Lab) Path(name string) string { return filepath.Join(l.Programs, name) }

// Command returns one that runs in Dir, sees none of the caller's variables, and dies with the part.
func (l Lab) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = l.Dir, []string{"CAUCUS_SECRET_FILE=" + l.Path("secret")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Network returns the one that a label of [netlab.Select] describes.
func (l Lab) Network(label string) (netlab.Matrix, error) {
	table, err := os.Open(l.Matrix)
	if err != nil {
		return netlab.Matrix{}, fmt.Errorf("%w; run 'go -C bench run .' in a checkout", err)
	}
	defer table.Close()
	return netlab.Select(label, table)
}

// Stop kills the commands that have started, and waits for them.
func Stop(commands ...*exec.Cmd) {
	for _, cmd := range commands {
		if cmd.Process != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait() // it may have ended
		}
	}
}
