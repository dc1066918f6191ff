package job

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
)

func TestDivisionOfTheStopTime(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		given, minLease, stall time.Duration
		hook                   bool
		stop, margin, loss     time.Duration
	}{
		"under a CPU limit":    {stall: 100 * ms, stop: 190 * ms, margin: 125 * ms},
		"with a hook":          {hook: true, stop: 2000 * ms, margin: 100 * ms, loss: 950 * ms},
		"with a long lease":    {minLease: 100 * time.Second, hook: true, stop: 18000 * ms, margin: 900 * ms, loss: 8550 * ms},
		"as given":             {given: 225 * ms, hook: true, stop: 225 * ms, margin: 25 * ms, loss: 100 * ms},
		"given, under a limit": {given: 1000 * ms, stall: 100 * ms, stop: 1100 * ms, margin: 150 * ms},
		"too short to kill in": {given: ms, stop: 25 * ms, margin: 25 * ms},
	} {
		stop := fitStopTime(c.given, c.minLease, c.stall, c.hook)
		if margin, loss := divide(stop, c.stall, c.hook); stop != c.stop || margin != c.margin || loss != c.loss {
			t.Errorf("%s: a stop time of %v, with a margin of %v and %v for the hook", name, stop, margin, loss)
		}
	}
}

func TestMarginOutlastsALongStallOnEveryEngine(t *testing.T) {
	const stall = 2 * time.Second
	for name, config := range map[string]caucus.Config{"built in": {Solo: true}, "another": {Engine: new(engine.Memory)}} {
		fit(&config, time.Second, stall, false)
		if margin, _ := divide(config.StopTime, stall, false); margin <= stall || margin >= config.StopTime {
			t.Errorf("%s: a stop time of %v, with a margin of %v", name, config.StopTime, margin)
		}
	}
}

func TestOnlyALongStallLengthensTheDefaultRideOutAndLease(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		given                 caucus.Config
		stall, rideOut, lease time.Duration
	}{
		"no limit":         {},
		"a short stall":    {stall: 200 * ms},
		"a long stall":     {stall: 2000 * ms, rideOut: 2000 * ms, lease: 4500 * ms},
		"a given ride-out": {given: caucus.Config{RideOut: 250 * ms}, stall: 2000 * ms, rideOut: 250 * ms},
		"a bad stop time":  {given: caucus.Config{StopTime: -5000 * ms}, stall: 2000 * ms, rideOut: 2000 * ms},
		"a given lease":    {given: caucus.Config{Lease: 1000 * ms}, stall: 2000 * ms, rideOut: 2000 * ms, lease: 1000 * ms},
	} {
		config := c.given
		config.Solo = true
		if fit(&config, time.Second, c.stall, false); config.RideOut != c.rideOut || config.Lease.Round(ms) != c.lease {
			t.Errorf("%s: a ride-out of %v and a lease of %v", name, config.RideOut, config.Lease)
		}
	}
}

func TestLaterVariablesReplaceEarlierOnes(t *testing.T) {
	if got := lastOfEach([]string{"A=1", "B=2", "A=3"}); !slices.Equal(got, []string{"B=2", "A=3"}) {
		t.Errorf("got %v", got)
	}
}

func TestOutputBecomesOneShortLineOfPlainText(t *testing.T) {
	for output, want := range map[string]string{
		"\n":                             "failed",
		"disk\r\n\x1b[2Jfull\xff\n":      "failed: disk [2Jfull",
		strings.Repeat("é", 500) + "end": "failed: ..." + strings.Repeat("é", shownOutput-3) + "end",
	} {
		if got := withOutput(errors.New("failed"), output).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
