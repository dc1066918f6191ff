package paths

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// shape gives the delay of a link, or Far.
type shape func(random *rand.Rand, size, from, to int) int64

// distance is between two of a fixed scatter of points, in microseconds across a 200 ms square.
func distance(a, b int) float64 {
	x := func(site int) float64 { return math.Mod(float64(site)*0.7548776662, 1) }
	y := func(site int) float64 { return math.Mod(float64(site)*0.5698402910, 1) }
	return 200_000 * math.Hypot(x(a)-x(b), y(a)-y(b))
}

func sometimes(random *rand.Rand, chance float64, delay int64) int64 {
	if random.Float64() < chance {
		return delay
	}
	return Far
}

func shapes() map[string]shape {
	return map[string]shape{
		"uniform": func(r *rand.Rand, _, _, _ int) int64 { return sometimes(r, 0.98, 1000+r.Int64N(300_000)) },
		"noisy": func(r *rand.Rand, _, from, to int) int64 {
			return sometimes(r, 0.98, 1000+int64(distance(from, to)*(1+r.Float64()/2)))
		},
		"metric": func(r *rand.Rand, _, from, to int) int64 {
			return sometimes(r, 0.98, 1000+int64(distance(from, to)))
		},
		"long": func(r *rand.Rand, _, _, _ int) int64 { return sometimes(r, 0.3, r.Int64N(1e11)) },
		"dense ties and zeros": func(r *rand.Rand, _, from, to int) int64 {
			return sometimes(r, 0.7, int64(distance(from, to))/8000*(1+r.Int64N(2)))
		},
		"ties and zeros": func(r *rand.Rand, size, _, _ int) int64 { return sometimes(r, 4/float64(size), r.Int64N(4)) },
		"sparse":         func(r *rand.Rand, size, _, _ int) int64 { return sometimes(r, 6/float64(size), 1+r.Int64N(1e6)) },
		"few gaps": func(r *rand.Rand, size, _, _ int) int64 {
			return sometimes(r, 1-2/float64(size*size), 1+r.Int64N(1e6))
		},
		"grid": func(r *rand.Rand, size, from, to int) int64 {
			if step := max(from-to, to-from); step == 1 || step == int(math.Sqrt(float64(size))) {
				return 1 + r.Int64N(1e6)
			}
			return Far
		},
	}
}

func draw(seed uint64, size int, delay shape) Table {
	random, table := rand.New(rand.NewPCG(seed, 0)), NewTable(size)
	for from := range size {
		for to := range size {
			if from != to {
				table.Row(from)[to] = delay(random, size, from, to)
			}
		}
	}
	return table
}

func (t Table) clone() Table { return Table{t.Size, slices.Clone(t.Cells)} }

func (t Table) mirror() {
	for from := range t.Size {
		for to := range from {
			t.Row(to)[from] = t.Row(from)[to]
		}
	}
}

func obviousPaths(links Table) []int64 {
	d, n := slices.Clone(links.Cells), links.Size
	for via := range n {
		for from := range n {
			for to := range n {
				d[from*n+to] = min(d[from*n+to], d[from*n+via]+d[via*n+to])
			}
		}
	}
	return d
}

func TestEveryMethodMatchesTheObviousOne(t *testing.T) {
	for name, delay := range shapes() {
		for seed, size := range []int{1, 2, 3, 4, 5, 6, 7, 8, 12, 13, 31, 50, 62, smallTable + 1, smallTable + 2} {
			links := draw(uint64(seed), size, delay)
			if seed%2 == 1 {
				links.mirror()
			}
			want, all := obviousPaths(links), rand.New(rand.NewPCG(uint64(seed), 1)).Perm(size)
			for method, run := range map[string]func(Table){
				"Shorten":     Table.Shorten,
				"floydSmall":  Table.floydSmall,
				"searchDense": func(t Table) { t.searchDense(all, nil) },
				"scanFrom":    func(t Table) { t.scanFrom(all, nil) },
				"searchFrom":  func(t Table) { t.searchFrom(all, t.linksOf(t.newSiteSets()), nil) },
			} {
				got := links.clone()
				if run(got); !slices.Equal(got.Cells, want) {
					t.Errorf("%s is wrong on %d %s sites, seed %d", method, size, name, seed)
				}
			}
			filled := links.clone()
			filled.Fill()
			for cell, link := range links.Cells {
				if link == Far && filled.Cells[cell] != want[cell] {
					t.Fatalf("Fill is wrong on %d %s sites, seed %d", size, name, seed)
				}
			}
		}
	}
}

// Only with many groups do the bounds spare any work, and only with many neighbours is a tie pruned.
func TestManyGroupsMatchAScan(t *testing.T) {
	for _, name := range []string{"noisy", "metric", "uniform", "dense ties and zeros"} {
		links := draw(1, 581, shapes()[name])
		want := links.clone()
		want.scanFrom(want.sites(), nil)
		for _, sources := range [][]int{links.sites(), rand.New(rand.NewPCG(1, 1)).Perm(links.Size)[:70]} {
			got := links.clone()
			got.searchDense(sources, nil)
			if i := slices.IndexFunc(sources, func(site int) bool { return !slices.Equal(got.Row(site), want.Row(site)) }); i >= 0 {
				t.Errorf("row %d of %d %s sources is wrong", sources[i], len(sources), name)
			}
		}
	}
}

func BenchmarkFill(b *testing.B) {
	for _, size := range []int{12, 50, 300, 2000, 10_000} {
		for _, name := range []string{"uniform", "noisy", "metric", "few gaps", "sparse", "grid"} {
			b.Run(fmt.Sprintf("%d/%s", size, name), func(b *testing.B) {
				links, table := draw(1, size, shapes()[name]), NewTable(size)
				for b.Loop() {
					copy(table.Cells, links.Cells)
					table.Fill()
				}
			})
		}
	}
}
