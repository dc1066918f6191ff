package ring_test

import (
	"context"
	"fmt"

	"github.com/caucus/caucus/ring"
)

func ExampleSimulate() {
	result, err := ring.Simulate(context.Background(), ring.Simulation{
		IDs:        []ring.ID{3, 1, 4, 5, 2},
		Initiators: []ring.ID{4},
		Counter:    ring.NodeCounter,
		Delays:     ring.UnitDelays,
	})
	fmt.Printf("%+v %v\n", result, err)
	// Output: {Leader:1 Messages:25 Bits:75 Time:9} <nil>
}
