package report_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/caucus/caucus/internal/analysis/report"
)

func TestLongTableHasTheSameLayout(t *testing.T) {
	table := report.Table{Header: []string{"Site", "Score"}, TextColumns: 1, Rows: [][]string{{"東京都心", "1"}}}
	for row := range 600 {
		table.Rows = append(table.Rows, []string{"n" + strconv.Itoa(row), strconv.Itoa(row * row)})
	}
	var long, styled strings.Builder
	if err := errors.Join(table.PrintLong(&long), table.Print(&styled)); err != nil || long.String() != styled.String() {
		t.Errorf("got\n%.200s\nwant\n%.200s\nerror %v", &long, &styled, err)
	}
}
