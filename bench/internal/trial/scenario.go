//go:build linux

package trial

import (
	"fmt"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/results"
)

// Scenario is one experiment. It starts from a settled cluster.
type Scenario struct {
	Name         string
	Group        results.Group
	headline     bool
	run          func(*trial) error
	beatInterval time.Duration
}

// Scenarios lists every scenario.
func Scenarios() []Scenario {
	return []Scenario{
		{Name: "kill", Group: results.Failover, headline: true, run: stop(syscall.SIGKILL)},
		{Name: "isolate", Group: results.Failover, headline: true, run: isolate},
		{Name: "term", Group: results.Failover, headline: true, run: stop(syscall.SIGTERM)},
		{Name: "freeze", Group: results.Failover, run: freeze},
		{Name: "outage", Group: results.Outage, run: outage},
		{Name: "star", Group: results.Partition, run: star},
		{Name: "line", Group: results.Partition, run: line},
		{Name: "link", Group: results.Partition, run: link},
		{Name: "oneway", Group: results.Partition, run: oneway},
		{Name: "flaky30", Group: results.Partition, run: flaky(0.3)},
		{Name: "flaky60", Group: results.Partition, run: flaky(0.6)},
		{Name: "stability", Group: results.Noise, run: stability},
		{Name: "blip", Group: results.Noise, run: blip},
		// Slow beats keep their own cost out of the figures.
		{Name: "idle", Group: results.Idle, run: idle, beatInterval: time.Second},
	}
}

func idle(t *trial) error {
	mainBefore, helpersBefore, err := t.cluster.Usage(t.leader)
	if err != nil {
		return err
	}
	start, sentBefore := time.Now(), t.net.SentBytes(t.leader)
	if err := t.sleep(t.settings.Window); err != nil {
		return err
	}
	main, helpers, err := t.cluster.Usage(t.leader)
	seconds := time.Since(start).Seconds()
	t.metrics[results.CPU] = 100 * (main.CPU - mainBefore.CPU).Seconds() / seconds
	t.metrics[results.HelperCPU] = 100 * (helpers.CPU - helpersBefore.CPU).Seconds() / seconds
	t.metrics[results.Memory] = float64(main.Resident) / (1 << 20)
	t.metrics[results.HelperMem] = float64(helpers.Resident) / (1 << 20)
	t.metrics[results.Traffic] = float64(t.net.SentBytes(t.leader)-sentBefore) / 1000 / seconds
	if now := t.timeline.Current(); err == nil && (len(now) != 1 || now[0].Node != t.leader) {
		return fmt.Errorf("%s lost the lead on a healthy network", t.net.Names[t.leader])
	}
	return err
}
