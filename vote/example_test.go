package vote_test

import (
	"fmt"
	"log"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/vote"
)

// The five-node example of Chin, Choi and Lee (1994).
func ExampleElection_Rank() {
	network, err := delay.NewNetwork(delay.Pings, []string{"1", "2", "3", "4", "5"})
	if err != nil {
		log.Fatal(err)
	}
	for from, row := range [][]int{{}, {8}, {10, 15}, {15, 11, 9}, {18, 14, 12, 3}} {
		for to, ms := range row {
			network.Set(from, to, time.Duration(ms)*time.Millisecond)
		}
	}
	delays, err := network.Complete()
	if err != nil {
		log.Fatal(err)
	}
	standings, err := vote.Election{}.Rank(delays)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range standings {
		fmt.Println(s.Name, "score", s.Score, "cost", s.Cost, "quorum", s.QuorumRoundTrip)
	}
	// Output:
	// 4 score 9 cost 38ms quorum 9ms
	// 3 score 6 cost 46ms quorum 10ms
	// 5 score 5 cost 47ms quorum 12ms
	// 2 score 5 cost 48ms quorum 11ms
	// 1 score 5 cost 51ms quorum 10ms
}
