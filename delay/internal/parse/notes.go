package parse

import (
	"fmt"
	"strings"
)

// skip counts something that was left out, and describes it if it is among the first.
func (r *reader) skip(describe func() string) {
	if r.skips++; r.skips <= mostListed {
		r.skipped = append(r.skipped, describe())
	}
}

func (r *reader) notef(format string, args ...any) {
	r.result.Notes = append(r.result.Notes, fmt.Sprintf(format, args...))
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
	return ListFirst(items[:min(len(items), mostListed)], len(items))
}

// ListFirst joins the first items of a list, and counts the rest of its total.
func ListFirst(first []string, total int) string {
	if total > len(first) {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), total-len(first))
	}
	return strings.Join(first, ", ")
}
