package parse

import (
	"fmt"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// skip counts something that was left out, and describes it if it is among the first.
func (r *reader) skip(describe func() string) {
	if r.skips++; r.skips <= mostListed {
		r.skipped = append(r.skipped, describe())
	}
}

func (r *reader) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *reader) noteList(what string, items []string) {
	if len(items) > 0 {
		r.notef("%s: %s", what, abridge(items))
	}
}

// quote makes a file's text safe and short enough for a message.
func quote(text string) string { return fmt.Sprintf("%.60q", text) }

// mostListed keeps a list to one readable line.
const mostListed = 8

func abridge(items []string) string {
	return latency.ListFirst(upTo(items, mostListed), len(items))
}
