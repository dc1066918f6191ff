package delay

import (
	_ "embed"
	"strings"
	"time"
)

// AWSCredit says where the figures of [AWS] come from. Show it beside them.
const AWSCredit = "round trips between 19 AWS regions, measured in June 2020 by Vitor Enes for fantoch (MIT or Apache-2.0)"

//go:embed aws.csv
var awsTable string

// AWS returns the pings between 19 AWS regions, named as in "eu-west-1". See [AWSCredit].
func AWS() *Network {
	lines := strings.Fields(awsTable)
	network := must(NewNetwork(Pings, strings.Split(lines[0], ",")[1:]))
	for from, line := range lines[1:] {
		for to, ms := range strings.Split(line, ",")[1:] {
			network.Set(from, to, must(time.ParseDuration(ms+"ms")))
		}
	}
	return network
}

// must is for the embedded table alone, which a test reads in full.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
