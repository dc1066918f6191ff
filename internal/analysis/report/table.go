// Package report presents results: tables for terminals and pipes, JSON, plots and HTML pages.
package report

import (
	"io"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
)

// Table is rows of text under a header.
type Table struct {
	Header []string
	Rows   [][]string
	// TextColumns is how many leading columns hold words. The rest hold figures and align right.
	TextColumns int
	// Highlight picks the rows to stress, such as a winner's. It may be nil.
	Highlight func(row int) bool
}

// Print writes the table: in colour to a terminal, and as plain text to anything else.
func (t Table) Print(w io.Writer) error {
	drawn := table.New().Headers(t.Header...).Rows(t.Rows...).StyleFunc(t.style).
		Border(lipgloss.NormalBorder()).BorderStyle(lipgloss.NewStyle().Faint(true)).
		BorderTop(false).BorderBottom(false).BorderLeft(false).BorderRight(false).BorderColumn(false)
	_, err := lipgloss.Fprintln(w, drawn)
	return err
}

func (t Table) style(row, column int) lipgloss.Style {
	style := lipgloss.NewStyle().Padding(0, 1)
	if column >= t.TextColumns {
		style = style.Align(lipgloss.Right)
	}
	switch {
	case row == table.HeaderRow:
		return style.Bold(true)
	case t.Highlight != nil && t.Highlight(row):
		return style.Bold(true).Foreground(lipgloss.Green)
	}
	return style
}
