//go:build linux

// Command fleet-client is one replica in the fleet benchmark, on Caucus or on etcd's concurrency
// package. It prints "ready", starts at the first line of its input, prints "joined" once every
// replica is connected, and ends with its input.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/bench/internal/beat"
)

// replica is what both systems are asked to do.
type replica interface {
	connected() bool
	// ownShards stands for the shards, and calls work with each one that it wins.
	ownShards(ctx context.Context, work func(ctx context.Context, shard int)) error
	// takeAndRelease wins an election that nobody else wants, and gives it up.
	takeAndRelease(ctx context.Context, name string) error
}

type settings struct {
	servers                 []string
	name                    string // of the shards
	rideOut                 time.Duration
	index, replicas, shards int
}

func main() {
	caucus.Guard()
	var s settings
	system := flag.String("system", "caucus", "caucus, caucus@RIDE-OUT or etcd")
	alone := flag.Bool("alone", false, "have shards of its own, with no rival")
	servers := flag.String("servers", "", "the servers' addresses, with commas between")
	nodes := flag.Int("nodes", 1, "how many replicas this process is")
	callers := flag.Int("callers", 0, "take and release distinct elections from this many goroutines, instead of owning shards")
	flag.IntVar(&s.index, "index", 0, "the first replica's number")
	flag.IntVar(&s.replicas, "replicas", 1, "how many there are in all")
	flag.IntVar(&s.shards, "shards", 1, "how many shards there are")
	flag.Parse()
	s.servers, s.name = strings.Split(*servers, ","), "shards"
	if *alone {
		s.name, s.index, s.replicas = fmt.Sprint("alone", s.index), 0, 1
	}
	kind, rideOut, _ := strings.Cut(*system, "@")
	s.rideOut, _ = time.ParseDuration(rideOut) // none is zero, the default

	ctx, out := context.Background(), newOutput()
	out.printf("ready\n")
	input := bufio.NewReader(os.Stdin)
	if _, err := input.ReadString('\n'); err != nil {
		return
	}
	var replicas []replica
	for range *nodes {
		r, err := map[string]func(context.Context, settings) (replica, error){"caucus": joinCaucus, "etcd": joinEtcd}[kind](ctx, s)
		if s.index++; err != nil {
			log.Fatal(err)
		}
		replicas = append(replicas, r)
		if *callers > 0 {
			churn(ctx, r, *callers, out)
		} else {
			go own(ctx, r, out)
		}
	}
	for _, r := range replicas {
		for !r.connected() {
			time.Sleep(100 * time.Millisecond)
		}
	}
	out.printf("joined\n")
	_, _ = io.Copy(io.Discard, input)
}

func own(ctx context.Context, r replica, out *output) {
	log.Fatal(r.ownShards(ctx, func(ctx context.Context, shard int) {
		out.printf("gain %d %d\n", shard, beat.Now())
		<-ctx.Done()
		out.printf("loss %d %d\n", shard, beat.Now())
	}))
}

func churn(ctx context.Context, r replica, callers int, out *output) {
	var begun, done atomic.Int64
	for range callers {
		go func() {
			for {
				if err := r.takeAndRelease(ctx, fmt.Sprint("job-", begun.Add(1))); err != nil {
					log.Fatal(err)
				}
				done.Add(1)
			}
		}()
	}
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			out.printf("done %d %d\n", done.Load(), beat.Now())
		}
	}()
}

// output gathers lines, so that reporting a shard costs no system call.
type output struct {
	mu      sync.Mutex
	buffer  *bufio.Writer
	flusher *time.Timer
}

func newOutput() *output {
	o := &output{buffer: bufio.NewWriterSize(os.Stdout, 1<<16)}
	o.flusher = time.AfterFunc(time.Hour, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		_ = o.buffer.Flush() // if the benchmark has gone, the end of the input ends this process
	})
	return o
}

func (o *output) printf(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.buffer.Buffered() == 0 {
		o.flusher.Reset(20 * time.Millisecond)
	}
	fmt.Fprintf(o.buffer, format, args...)
}
