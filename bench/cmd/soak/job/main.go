//go:build linux

// Command job is the soak's work under 'caucus run' and 'caucus cron'. It appends to the file of
// records that its argument names for as long as it lives.
package main

import (
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/record"
)

const (
	interval = 100 * time.Millisecond
	// An overlap would come at the end of a term, so the job writes more often once it is told to stop.
	stoppingInterval = 2 * time.Millisecond
	longestRun       = 600 * time.Millisecond
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	file, err := record.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	r := record.Record{Kind: record.Running, Host: os.Getenv("CAUCUS_NODE"), Shard: os.Getenv("CAUCUS_ELECTION")}
	if shard := os.Getenv("CAUCUS_SHARD"); shard != "" {
		r.Shard += "/" + shard
	}
	if r.Token, err = strconv.ParseUint(os.Getenv("CAUCUS_TOKEN"), 10, 64); err != nil {
		log.Fatal(err)
	}
	var finished <-chan time.Time
	if text := os.Getenv("CAUCUS_TICK"); text != "" {
		tick, err := time.Parse(time.RFC3339, text)
		if err != nil {
			log.Fatal(err)
		}
		r.Tick, finished = tick.Unix(), time.After(rand.N(longestRun))
		started := r
		started.Kind = record.Started
		file.Add(started)
	}
	for ticker := time.NewTicker(interval); ; {
		file.Add(r)
		select {
		case <-ticker.C:
		case <-finished:
			file.Add(r)
			return
		case <-stop:
			ticker.Reset(stoppingInterval)
			if rand.N(2) == 0 { // the other half must be killed
				finished = time.After(rand.N(interval))
			}
		}
	}
}
