package delay_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/caucus/caucus/delay"
)

// Nobody measured Dublin to Tokyo, so the path through Virginia stands in for it.
func ExampleRead() {
	const pings = `from,to,rtt_ms
Dublin,Virginia,70
Virginia,Tokyo,145
`
	network, reading, err := delay.Read(strings.NewReader(pings), delay.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	delays, err := network.Complete()
	if err != nil {
		log.Fatal(err)
	}
	dublin, _ := delays.Index("Dublin")
	tokyo, _ := delays.Index("Tokyo")
	fmt.Println("read", reading.Format)
	fmt.Println("Dublin to Tokyo and back:", delays.RoundTrip(dublin, tokyo))
	// Output:
	// read an edge list
	// Dublin to Tokyo and back: 215ms
}
