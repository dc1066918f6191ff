//go:build linux

package netlab

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	lanMs    = 0.5
	minNodes = 3 // fewer cannot fail over
)

// namedRegions are the sets of regions that have a label.
var namedRegions = map[string]string{
	"wan":    "us-east-1,us-west-2,eu-west-1,ap-northeast-1,ap-southeast-2",
	"europe": "eu-west-2,eu-south-1,eu-north-1",
	"south":  "sa-east-1,af-south-1,me-south-1,ap-south-1,ap-southeast-1",
}

// Matrix names the nodes of a network and the round trips between them.
type Matrix struct {
	Label string
	Names []string
	// Ms[i][j] is the round trip in milliseconds. The link from i to j delays by half of it.
	Ms [][]float64
}

// Select returns the network that label describes: "wan", "europe", "south", "lan", "lan:N", or a list of
// regions. The regions' round trips come from table, a CSV matrix with names down its side and across its top.
func Select(label string, table io.Reader) (Matrix, error) {
	switch size, sized := strings.CutPrefix(label, "lan:"); {
	case namedRegions[label] != "":
		return regions(label, strings.Split(namedRegions[label], ","), table)
	case label == "lan":
		return uniform(label, 5, lanMs), nil
	case !sized:
		return regions(label, strings.Split(label, ","), table)
	default:
		n, _ := strconv.Atoi(size) // what is no number is out of range
		if err := checkSize(label, n); err != nil {
			return Matrix{}, err
		}
		return uniform(label, n, lanMs), nil
	}
}

func checkSize(label string, n int) error {
	if n < minNodes || n > MaxNodes {
		return fmt.Errorf("network %q needs %d to %d nodes; give wan, lan, lan:N or a list of regions", label, minNodes, MaxNodes)
	}
	return nil
}

func uniform(label string, n int, ms float64) Matrix {
	m := Matrix{Label: label}
	for i := range n {
		row := slices.Repeat([]float64{ms}, n)
		row[i] = 0
		m.Names, m.Ms = append(m.Names, fmt.Sprint("n", i+1)), append(m.Ms, row)
	}
	return m
}

func regions(label string, names []string, table io.Reader) (Matrix, error) {
	if err := checkSize(label, len(names)); err != nil {
		return Matrix{}, err
	}
	rows, err := csv.NewReader(table).ReadAll()
	if err != nil {
		return Matrix{}, err
	}
	cells := map[[2]string]string{}
	for _, row := range rows {
		for column, cell := range row {
			cells[[2]string{row[0], rows[0][column]}] = cell
		}
	}
	m := uniform(label, len(names), 0)
	m.Names = names
	for i, from := range names {
		if _, known := cells[[2]string{from, from}]; !known || slices.Index(names, from) != i {
			return Matrix{}, fmt.Errorf("region %q is repeated or unknown; see the first line of the matrix", from)
		}
		for j, to := range names[:i] {
			for _, link := range [][2]int{{i, j}, {j, i}} {
				rtt, err := time.ParseDuration(cells[[2]string{names[link[0]], names[link[1]]}] + "ms")
				if err != nil || rtt <= 0 {
					return Matrix{}, fmt.Errorf("the matrix has no round trip between %s and %s", from, to)
				}
				m.Ms[link[0]][link[1]] = float64(rtt) / float64(time.Millisecond)
			}
		}
	}
	return m, nil
}

// Len is the number of nodes.
func (m Matrix) Len() int { return len(m.Names) }

// MeanRTT is i's mean round trip to the other nodes, in milliseconds.
func (m Matrix) MeanRTT(i int) float64 {
	sum := 0.0
	for j := range m.Names {
		sum += (m.Ms[i][j] + m.Ms[j][i]) / 2
	}
	return sum / float64(m.Len()-1)
}

func (m Matrix) oneWay(i, j int) time.Duration {
	return time.Duration(m.Ms[i][j] / 2 * float64(time.Millisecond))
}
