package delay_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
)

// randomPings returns figures in milliseconds, as text, of which some are missing.
func randomPings(random *rand.Rand, size int) [][]string {
	cells := make([][]string, size)
	for from := range cells {
		for to := range size {
			cell := strconv.FormatFloat(1+random.Float64()*300, 'f', random.IntN(7), 64)
			if from == to || from > 0 && to > 0 && random.IntN(50) == 0 {
				cell = "0"
			}
			cells[from] = append(cells[from], cell)
		}
	}
	return cells
}

// formats writes the same figures in each format, between sites named from 1.
func formats(cells [][]string) map[string]string {
	var bare, labelled, edges, nested strings.Builder
	for to := range cells {
		fmt.Fprintf(&labelled, ",%d", to+1)
	}
	for from, row := range cells {
		fmt.Fprintln(&bare, strings.Join(row, " "))
		fmt.Fprintf(&labelled, "\n%d,%s", from+1, strings.Join(row, ","))
		fields := make([]string, len(row))
		for to, cell := range row {
			fmt.Fprintf(&edges, "%d\t%d\t%s\n", from+1, to+1, cell)
			fields[to] = fmt.Sprintf(`"%d":%s`, to+1, cell)
		}
		fmt.Fprintf(&nested, `,"%d":{%s}`, from+1, strings.Join(fields, ","))
	}
	return map[string]string{
		"spaces": bare.String(), "csv": labelled.String(), "semicolons": strings.NewReplacer(",", ";", ".", ",").Replace(labelled.String()),
		"edges": edges.String(), "json": "{" + nested.String()[1:] + "}",
	}
}

// The sizes reach past the rows that a layout is guessed from, and time.ParseDuration is the obvious parser.
func TestReadAgreesWithAnObviousParser(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	for _, size := range []int{2, 3, 4, 5, 12, 13, 40, 200} {
		cells := randomPings(random, size)
		for format, text := range formats(cells) {
			network, _, err := delay.Read(strings.NewReader(text), delay.ReadOptions{})
			if err != nil || network.Len() != size {
				t.Fatalf("seed %d, %d sites as %s: %v", seed, size, format, err)
			}
			for cell := range size * size {
				from, to := cell/size, cell%size
				a, _ := network.Index(strconv.Itoa(from + 1))
				b, _ := network.Index(strconv.Itoa(to + 1))
				want, _ := time.ParseDuration(cells[from][to] + "ms")
				if want == 0 {
					want, _ = time.ParseDuration(cells[to][from] + "ms")
				}
				if got, _ := network.Figure(a, b); got != want {
					t.Fatalf("seed %d, %d sites as %s: from %d to %d is %v, want %v", seed, size, format, from+1, to+1, got, want)
				}
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for format, text := range formats(randomPings(rand.New(rand.NewPCG(1, 0)), 1000)) {
		b.Run(format, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := delay.Read(strings.NewReader(text), delay.ReadOptions{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
