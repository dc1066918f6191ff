package cli

import (
	"slices"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestBackOffDoublesToALimitAndForgets(t *testing.T) {
	var (
		pause   time.Duration
		seconds []float64
	)
	for _, ran := range []time.Duration{0, 0, 0, 0, 0, 0, 59 * time.Second, time.Minute, 0} {
		pause = backOff(pause, ran)
		seconds = append(seconds, pause.Seconds())
	}
	if want := []float64{1, 2, 4, 8, 16, 30, 30, 1, 2}; !slices.Equal(seconds, want) {
		t.Errorf("paused for %v seconds, want %v", seconds, want)
	}
}

func TestOnlyARunningCommandResistsMovesForLatency(t *testing.T) {
	for _, c := range []struct {
		args   []string
		sticky bool
	}{
		{[]string{"--solo"}, false},
		{[]string{"--solo", "job"}, true},
		{[]string{"--solo", "--on-gain", "hook"}, true},
		{[]string{"--solo", "--rebalance", "job"}, false},
	} {
		var flags runFlags
		set := pflag.NewFlagSet("run", pflag.ContinueOnError)
		flags.register(set)
		if err := set.Parse(c.args); err != nil {
			t.Fatal(err)
		}
		if config, err := flags.config(set); err != nil || config.Sticky != c.sticky {
			t.Errorf("%v: sticky is %v, error %v", c.args, config.Sticky, err)
		}
	}
}
