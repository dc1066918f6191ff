package report

import (
	"encoding/base64"
	"encoding/binary"
	"html/template"
	"iter"
	"slices"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/plan"
)

// figureBook is the file's own figures, in which the page's script looks up any pair. The script finds
// paths itself, since the links of a sparse network are far fewer than its paths.
type figureBook struct {
	Names []string `json:"names"`
	// Rows and Columns give the heat map's sites, as places in Names.
	Rows    []int `json:"rows"`
	Columns []int `json:"columns"`
	Links   bool  `json:"links"`
	// Paths says that a path stands in for a missing figure.
	Paths bool `json:"paths"`
	// Unit is the nanoseconds in which every figure is counted.
	Unit int64 `json:"unit"`

	network *delay.Network
}

// figureBook holds the sites that are not on the map only if a path could pass through them.
func (p Plan) figureBook(inferred bool) (*figureBook, error) {
	book := &figureBook{Links: p.Network.Kind() == delay.Links, Paths: inferred, network: p.Network}
	var shown []string
	for _, site := range slices.Concat(p.Voters, p.Members) {
		shown = append(shown, site.Name)
	}
	if shown = slices.Compact(slices.Sorted(slices.Values(shown))); !inferred && len(shown) < p.Network.Len() {
		var err error
		if book.network, err = p.Network.Only(shown); err != nil {
			return nil, err
		}
	}
	book.Names, book.Rows, book.Columns = book.network.Names(), book.places(p.Voters), book.places(p.Members)
	for row := range book.figures() {
		for _, figure := range row {
			for figure > 0 && (book.Unit == 0 || figure%book.Unit != 0) {
				book.Unit, figure = figure, book.Unit%figure
			}
		}
	}
	book.Unit = max(book.Unit, 1)
	return book, nil
}

func (b *figureBook) places(sites []plan.Site) []int {
	places := make([]int, len(sites))
	for i, site := range sites {
		places[i], _ = b.network.Index(site.Name)
	}
	return places
}

// figures yields each site's figure to every other, or -1.
func (b *figureBook) figures() iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		row := make([]int64, b.network.Len())
		for from := range row {
			for to := range row {
				row[to] = -1
			}
			if b.network.Figures(row, from); !yield(row) {
				return
			}
		}
	}
}

// Encoded yields each site's figures as varints in base64. A figure is doubled, and made odd if it
// follows sites that have none, whose count then comes next.
func (b *figureBook) Encoded() iter.Seq[template.HTML] {
	return func(yield func(template.HTML) bool) {
		var packed []byte
		for row := range b.figures() {
			packed = packed[:0]
			var skipped uint64
			for _, figure := range row {
				if figure < 0 {
					skipped++
					continue
				}
				if packed = binary.AppendUvarint(packed, uint64(figure/b.Unit)*2+min(skipped, 1)); skipped > 0 {
					packed, skipped = binary.AppendUvarint(packed, skipped), 0
				}
			}
			if !yield(template.HTML(base64.StdEncoding.EncodeToString(packed))) {
				return
			}
		}
	}
}
