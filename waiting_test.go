package caucus

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWaitingIsAWarningOnlyAfterTheStart(t *testing.T) {
	for name, c := range map[string]struct {
		reasons string // a letter a second, or a space for none
		want    []string
	}{
		"a founding":           {"aaa      ", []string{"INFO a"}},
		"a start that hangs":   {strings.Repeat("a", 60), []string{"INFO a", "WARN a"}},
		"a brief gap":          {"   a   b ", nil},
		"trouble that repeats": {"  aaa  aaa", []string{"WARN a", "WARN a"}},
	} {
		var log strings.Builder
		var now time.Time
		waits := waitLog{logger: slog.New(slog.NewTextHandler(&log, nil)), ordinaryUntil: now.Add(ordinaryStart)}
		for _, reason := range c.reasons {
			now = now.Add(time.Second)
			waits.observe(now, strings.TrimSpace(string(reason)))
		}
		var got []string
		for _, line := range regexp.MustCompile(`level=(\w+) .* cause=(\w)`).FindAllStringSubmatch(log.String(), -1) {
			got = append(got, line[1]+" "+line[2])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: logged %q, want %q", name, got, c.want)
		}
	}
}
