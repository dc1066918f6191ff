package study_test

import (
	"testing"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/study"
)

func BenchmarkRun(b *testing.B) {
	for name, adjust := range map[string]func(*study.Grid){
		"paper":         func(*study.Grid) {},
		"three timings": func(g *study.Grid) { g.Timings = study.Timings() },
		"50 nodes":      func(g *study.Grid) { g.Nodes, g.Trials = []int{50}, 1000 },
		"aws":           func(g *study.Grid) { g.Network = delay.AWS() },
	} {
		b.Run(name, func(b *testing.B) {
			grid := study.Paper()
			adjust(&grid)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := grid.Run(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
