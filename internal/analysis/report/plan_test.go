package report_test

import (
	"encoding/base64"
	"errors"
	"html"
	"image"
	"image/png"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/plan"
	"github.com/caucus/caucus/internal/analysis/report"
)

func TestPlanPageOfALargeNetwork(t *testing.T) {
	// Each site is further from a hub than the last, so the map must darken along its diagonal.
	names := make([]string, 601)
	for site := range names {
		names[site] = "</script>" + strconv.Itoa(site)
	}
	network, err := delay.NewNetwork(delay.Pings, names)
	if err != nil {
		t.Fatal(err)
	}
	for a := range names {
		for b := range a {
			network.Set(a, b, time.Duration(a+b)*time.Millisecond)
		}
	}
	made, err := plan.Make(network, plan.Request{})
	if err != nil {
		t.Fatal(err)
	}
	var rendered strings.Builder
	if err := (report.Plan{Plan: made}).HTML(&rendered); err != nil {
		t.Fatal(err)
	}
	page := rendered.String()
	if rows, ends := strings.Count(page, `<td class="text">&lt;/script&gt;`), strings.Count(page, "</script>"); rows != len(names) || ends != 1 {
		t.Errorf("the page ranks %d sites and ends %d scripts, want %d and 1", rows, ends, len(names))
	}
	encoded := regexp.MustCompile(`src="data:image/png;base64,([^"]+)"`).FindStringSubmatch(page)
	if encoded == nil {
		t.Fatal("the page has no picture")
	}
	decoded, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(html.UnescapeString(encoded[1]))))
	picture, ok := decoded.(*image.Paletted)
	if err != nil || !ok || picture.Bounds().Dx() != 301 {
		t.Fatalf("want a paletted picture of 301 blocks of two sites; error %v", err)
	}
	near, middle, far := picture.ColorIndexAt(0, 0), picture.ColorIndexAt(150, 150), picture.ColorIndexAt(299, 299)
	if near != 0 || middle < 125 || middle > 140 || far != 255 {
		t.Errorf("the diagonal's shades are %d, %d and %d, want 0, about half, and 255", near, middle, far)
	}
}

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
