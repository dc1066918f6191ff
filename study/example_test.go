package study_test

import (
	"context"
	"fmt"
	"log"

	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

// How far from the best leader are a random one and Borda's, before and after 30% of the links fail?
func ExampleGrid_Run() {
	grid := study.Paper()
	grid.Nodes, grid.Connect, grid.Fail = []int{6}, []float64{60}, []float64{30}
	grid.Rules = []vote.Rule{vote.Random, vote.Borda}
	cells, err := grid.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, cell := range cells {
		fmt.Printf("fail %v%%, %v: error %.0f%%\n", cell.Fail, cell.Strategy, cell.Error.Value)
	}
	// Output:
	// fail 0%, random: error 42%
	// fail 0%, borda, one-way: error 9%
	// fail 0%, borda, round-trip: error 2%
	// fail 30%, random: error 42%
	// fail 30%, borda, one-way: error 5%
	// fail 30%, borda, round-trip: error 2%
}
