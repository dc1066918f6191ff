//go:build linux

// Command replica is the soak's user of the library: a client that owns shards, and writes and reads
// their checkpoints.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/soak/record"
	"github.com/caucus/caucus/internal/clock"
)

const (
	interval = 100 * time.Millisecond
	// An overlap would come at the end of a term, so the work writes more often once it is told to stop.
	stoppingInterval = 2 * time.Millisecond
	// slowestStop is over the default stop time, so some work goes on right up to its deadline.
	slowestStop = 200 * time.Millisecond
	// callTimeout is short enough for calls to be given up while the log is down.
	callTimeout     = 300 * time.Millisecond
	longestRest     = time.Second
	checkpointBytes = 256
)

func main() {
	caucus.Guard()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	name := flag.String("name", "", "this node's name")
	join := flag.String("join", "", "the members' addresses")
	secretFile := flag.String("secret-file", "", "the cluster's secret")
	election := flag.String("election", "", "the election to stand in")
	shards := flag.Int("shards", 1, "how many shards it has")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	file, err := record.Open(flag.Arg(0))
	if err != nil {
		return err
	}
	secret, err := os.ReadFile(*secretFile)
	if err != nil {
		return err
	}
	node, err := caucus.Start(context.Background(), caucus.Config{
		Name: *name, Join: strings.Split(*join, ","), Secrets: strings.Fields(string(secret)),
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		return err
	}
	defer node.Close()
	err = node.Shards(*election, *shards).Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
		w := work{file, *name, term}
		var saver sync.WaitGroup
		saver.Go(func() { w.keepCheckpoints(ctx) })
		w.showValid(ctx)
		saver.Wait()
		return ctx.Err()
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// work is one term of one shard.
type work struct {
	file record.File
	host string
	term *caucus.Term
}

func (w work) add(r record.Record) {
	r.Host, r.Shard, r.Token = w.host, fmt.Sprint(w.term.Election(), "/", w.term.Shard()), w.term.Token()
	w.file.Add(r)
}

// showValid reads the clock before it asks about the term. So the time in each record is inside the
// term, even if the process is paused before it can write that record.
func (w work) showValid(ctx context.Context) {
	for now := beat.Now(); ctx.Err() == nil; now = beat.Now() {
		w.add(record.Record{At: now, Kind: record.Valid})
		clock.Sleep(ctx, interval)
	}
	until := beat.Now() + rand.N(slowestStop)
	for now := beat.Now(); now < until && w.term.Valid(); now = beat.Now() {
		w.add(record.Record{At: now, Kind: record.Valid})
		time.Sleep(stoppingInterval)
	}
}

// keepCheckpoints reads first, then mostly writes, and writes once more as it stops.
func (w work) keepCheckpoints(ctx context.Context) {
	for !w.load(ctx) {
		if !clock.Sleep(ctx, interval) {
			return
		}
	}
	step := uint64(1)
	for ; ctx.Err() == nil; step++ {
		if rand.N(4) == 0 {
			w.load(ctx)
		} else {
			w.save(ctx, step)
		}
		clock.Sleep(ctx, rand.N(longestRest))
	}
	w.save(context.WithoutCancel(ctx), step)
}

func (w work) load(ctx context.Context) (loaded bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	value, err := w.term.LastCheckpoint(ctx)
	if err != nil {
		return false
	}
	r := record.Record{Kind: record.Loaded}
	if len(value) > 0 && json.Unmarshal(value, &r.Checkpoint) != nil {
		r = record.Record{Kind: record.Broken, Note: fmt.Sprintf("read the garbled checkpoint %q", value)}
	}
	w.add(r)
	return true
}

func (w work) save(ctx context.Context, step uint64) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	checkpoint := record.Checkpoint{Writer: w.term.Token(), Step: step}
	value, _ := json.Marshal(checkpoint) // two numbers always encode
	w.add(record.Record{Kind: record.Saving, Checkpoint: checkpoint})
	if w.term.Checkpoint(ctx, fmt.Appendf(nil, "%-*s", checkpointBytes, value)) == nil {
		w.add(record.Record{Kind: record.Saved, Checkpoint: checkpoint})
	}
}
