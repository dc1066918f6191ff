//go:build linux

// Package analysis times 'caucus plan' and 'caucus study' beside the programs in baselines/.
package analysis

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/cmplx"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/bench/internal/results"
)

const (
	// python is Debian's, which has its python3-numpy and python3-scipy.
	python = "/usr/bin/python3"
	table  = "The whole command: seconds, unless the row says otherwise"
)

// Run times each command. SciPy is not given the largest matrices, on which it would take a quarter of an hour.
func Run(ctx context.Context, lab part.Lab) error {
	baselines, err := filepath.Abs("baselines")
	if err != nil {
		return err
	}
	hasPython := lab.Command(ctx, python, "-c", "import numpy, scipy").Run() == nil
	if !hasPython {
		lab.Skip("the baselines, as " + python + " lacks NumPy or SciPy")
	}
	ours, theirs := lab.Column(table, "caucus"), lab.Column(table, "NumPy and SciPy")
	// compare runs Caucus, and then the baseline if one is named, and returns Caucus's peak memory in MiB.
	compare := func(ctx context.Context, row string, args []string, baseline ...string) (float64, error) {
		peak, err := repeat(ours, row, func() *exec.Cmd { return lab.Command(ctx, lab.Path("caucus"), args...) })
		if err == nil && hasPython && len(baseline) > 0 {
			baseline[0] = filepath.Join(baselines, baseline[0])
			_, err = repeat(theirs, row, func() *exec.Cmd { return lab.Command(ctx, python, baseline...) })
		}
		return peak, err
	}
	for _, m := range []matrix{{173, 0, false}, {1901, 0, false}, {1901, 2, false}, {lab.Sites, 2, false}, {lab.Sites, 2, true}} {
		lab.Try(ctx, m.String(), 90*time.Second, func(ctx context.Context) error {
			file := filepath.Join(lab.Dir, "pings.txt")
			defer os.Remove(file)
			if err := m.write(file, lab.Seed); err != nil {
				return err
			}
			if m.sites != lab.Sites {
				_, err := compare(ctx, m.String(), []string{"plan", file}, "plan_scipy.py", file)
				return err
			}
			peak, err := compare(ctx, m.String(), []string{"plan", file})
			if err == nil && m.uniform {
				ours("the same: peak MiB", peak)
			}
			return err
		})
	}
	lab.Try(ctx, "study", 90*time.Second, func(ctx context.Context) error {
		_, err := compare(ctx, "`study`, 630,000 networks", []string{"study"}, "study_numpy.py")
		return err
	})
	return nil
}

// repeat times a command up to five times, or until three seconds have passed, and returns its peak memory in MiB.
func repeat(record part.Recorder, row string, command func() *exec.Cmd) (peak float64, err error) {
	for began, runs := time.Now(), 0; runs < 5 && time.Since(began) < 3*time.Second; runs++ {
		cmd, start := command(), time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%w: %s", err, out[max(0, len(out)-300):])
		}
		record(row, time.Since(start).Seconds())
		if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
			peak = float64(usage.Maxrss >> 10)
		}
	}
	return peak, nil
}

// matrix is pings between sites on a plane, each up to 30% slower than a straight line. If it is
// uniform, the pings have nothing to do with each other.
type matrix struct {
	sites, percentMissing int
	uniform               bool
}

func (m matrix) String() string {
	shape := "on a plane"
	if m.uniform {
		shape = "at random"
	}
	return fmt.Sprintf("`plan`, %s sites %s, %d%% missing", results.Number(float64(m.sites)), shape, m.percentMissing)
}

func (m matrix) write(path string, seed uint64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random, places := bufio.NewWriter(file), rand.New(rand.NewPCG(seed, 0)), make([]complex128, m.sites)
	for i := range places {
		places[i] = complex(200*random.Float64(), 200*random.Float64())
	}
	var line []byte
	for from, a := range places {
		line = line[:0]
		for to, z := range places {
			ms := 1 + cmplx.Abs(a-z)*(1+0.3*random.Float64())
			if m.uniform {
				ms = 1 + 300*random.Float64()
			}
			// A pair is missing both ways or neither.
			if pair := rand.NewPCG(uint64(min(from, to)), uint64(max(from, to))); from == to || int(pair.Uint64()%100) < m.percentMissing {
				ms = 0
			}
			// Formatting 100 million floats would take longer than planning on them.
			micro := int(ms * 1000)
			line = append(strconv.AppendInt(line, int64(micro/1000), 10), '.', byte('0'+micro/100%10), byte('0'+micro/10%10), byte('0'+micro%10), ' ')
		}
		line[len(line)-1] = '\n'
		_, _ = out.Write(line) // Flush reports it
	}
	return errors.Join(out.Flush(), file.Close())
}
