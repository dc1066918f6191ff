package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

// mostRowsStyled is where styling a table's cells starts to take longer than working them out.
const mostRowsStyled = 500

// PrintLong is Print for a table that may have thousands of rows. A long one has the same layout, without colour.
func (t Table) PrintLong(w io.Writer) error {
	if len(t.Rows) <= mostRowsStyled {
		return t.Print(w)
	}
	rows := slices.Concat([][]string{t.Header}, t.Rows)
	widths := make([]int, len(t.Header))
	for _, row := range rows {
		for c, cell := range row {
			widths[c] = max(widths[c], lipgloss.Width(cell))
		}
	}
	out := bufio.NewWriter(w)
	for r, row := range rows {
		var line strings.Builder
		for c, cell := range row {
			if gap := strings.Repeat(" ", widths[c]-lipgloss.Width(cell)); c < t.TextColumns {
				line.WriteString(" " + cell + gap + " ")
			} else {
				line.WriteString(" " + gap + cell + " ")
			}
		}
		fmt.Fprintln(out, line.String())
		if r == 0 {
			fmt.Fprintln(out, strings.Repeat("─", lipgloss.Width(line.String())))
		}
	}
	return out.Flush()
}
