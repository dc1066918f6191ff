//go:build linux

// Package engines measures Caucus on etcd, PostgreSQL and Kubernetes. It runs the benchmarks of the
// conformance suite, which start real servers of their own.
package engines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caucus/caucus/bench/internal/part"
)

// These name the servers' programs, for the tests too.
const (
	KubeVariable     = "CAUCUS_TEST_KUBE_APISERVER"
	PostgresVariable = "CAUCUS_TEST_POSTGRES"
)

const program = "conformance.test"

// Servers names the programs that the benchmark cannot build. An engine that has none is skipped.
type Servers struct{ KubeAPIServer, Postgres string }

// Build compiles the benchmarks into a directory.
func Build(ctx context.Context, programs string) error {
	out, err := exec.CommandContext(ctx, "go", "-C", "..", "test", "-c", "-o", filepath.Join(programs, program), "./internal/testkit/conformance").CombinedOutput()
	if err != nil {
		return fmt.Errorf("go test -c: %w: %s", err, out)
	}
	return nil
}

// metric matches what a benchmark reports: a value, then COLUMN:ROW with _ for each space.
var metric = regexp.MustCompile(`([0-9.]+) (\S+?):(\S+)`)

// Run measures failover on all engines at once, and then their idle shards.
func (s Servers) Run(ctx context.Context, lab part.Lab) error {
	var engines []string
	for _, e := range [][3]string{{"kube", s.KubeAPIServer, "--kube-apiserver"}, {"etcd", lab.Path("server")}, {"postgres", s.Postgres, "--postgres"}} {
		if e[1] == "" {
			lab.Skip(fmt.Sprintf("the engine %s, as %s names no program", e[0], e[2]))
		} else {
			engines = append(engines, e[0])
		}
	}
	fleets := 2 * lab.Trials
	for _, benchmark := range [][2]string{
		{"Failover", fmt.Sprintf("Three candidates at their defaults: median of %d fleets", fleets)},
		{"IdleShards", "Twenty replicas with 1,024 shards"},
	} {
		outputs := make([]string, len(engines))
		var running sync.WaitGroup
		for i, engine := range engines {
			running.Go(func() {
				lab.Try(ctx, benchmark[0]+" on "+engine, 4*time.Minute, func(ctx context.Context) (err error) {
					outputs[i], err = s.benchmark(ctx, lab, fmt.Sprintf("^Benchmark%s$/^%s$", benchmark[0], engine), fleets)
					return err
				})
			})
		}
		running.Wait()
		matches := metric.FindAllStringSubmatch(strings.Join(outputs, "\n"), -1)
		for _, caucus := range []bool{true, false} { // the peer's column comes last
			for _, match := range matches {
				if value, err := strconv.ParseFloat(match[1], 64); err == nil && caucus == strings.HasPrefix(match[2], "caucus") {
					lab.Column(benchmark[1], strings.ReplaceAll(match[2], "_", " "))(strings.ReplaceAll(match[3], "_", " "), value)
				}
			}
		}
	}
	return nil
}

// benchmark returns the line of results.
func (s Servers) benchmark(ctx context.Context, lab part.Lab, pattern string, fleets int) (string, error) {
	cmd := lab.Command(ctx, lab.Path(program), "-test.run", "^$", "-test.bench", pattern, "-test.benchtime", "1x", "-fleets", strconv.Itoa(fleets))
	cmd.Env = []string{"CAUCUS_TEST_ALL=1", "CAUCUS_TEST_ETCD=" + lab.Path("server"), KubeVariable + "=" + s.KubeAPIServer, PostgresVariable + "=" + s.Postgres}
	out, err := cmd.CombinedOutput()
	line := regexp.MustCompile(`(?m)^Benchmark.*:.*$`).Find(out)
	if err != nil || line == nil {
		return "", fmt.Errorf("%w: %s", cmp.Or(err, errors.New("it gave no results")), out[max(0, len(out)-600):])
	}
	return string(line), nil
}
