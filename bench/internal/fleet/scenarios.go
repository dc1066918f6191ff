//go:build linux

package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
	"github.com/caucus/caucus/bench/internal/part"
	"github.com/caucus/caucus/bench/internal/results"
	"github.com/caucus/caucus/internal/clock"
)

// owners is how many client processes share the shards.
const owners = 20

// Compare sets Caucus beside etcd. Caucus also runs with about the ride-out of etcd's shortest sessions.
func Compare(ctx context.Context, lab part.Lab) error {
	for _, system := range []string{"caucus", "caucus@1s", "etcd"} {
		try(ctx, lab, "shards", system, 3*time.Minute, shards)
		try(ctx, lab, "pauses", system, time.Minute, pauses)
		if system != "caucus@1s" {
			try(ctx, lab, "churn", system, time.Minute, churn)
		}
	}
	return nil
}

func (f *fleet) compared(row string, value float64) {
	f.lab.Column(fmt.Sprintf("Twenty clients and %s shards", count(f.lab.Shards)), f.system)(row, value)
}

func count(n int) string { return results.Number(float64(n)) }

// shards strikes only even clients, so each of etcd's shards keeps one of its fixed campaigners.
func shards(ctx context.Context, f *fleet) error {
	took, err := f.own(ctx, owners, 1, f.lab.Shards)
	if err != nil {
		return err
	}
	f.compared("cold start until every shard has an owner, ms", clock.Milliseconds(took))
	trials := min(f.lab.Trials, owners/4)
	for i := range 2 * trials {
		if err := f.calm(ctx); err != nil {
			return err
		}
		clock.Sleep(ctx, time.Duration(i/2)*time.Second/time.Duration(trials)) // out of phase with the renewals
		at, err := f.strike(2*i, []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP}[i%2])
		if err == nil {
			took, err = f.settle(ctx, f.lab.Shards, at)
		}
		if err != nil {
			return err
		}
		f.compared(fmt.Sprintf("a client %s, median ms of %d", []string{"crashes", "falls silent"}[i%2], trials), clock.Milliseconds(took))
	}
	return nil
}

// pauses finds the silence that a client rides out. Each client leads an election of its own and is
// paused once. Those of one length begin at even steps through a second, so as to meet every phase of the renewals.
func pauses(ctx context.Context, f *fleet) error {
	const phases = 8
	lengths := []int{500, 750, 875, 1000, 1125, 1250, 1500, 2000}
	clients := phases * len(lengths)
	_, err := f.launch(ctx, clients, 1, "--alone")
	if err == nil {
		err = f.await(ctx, func() bool { return len(f.events) >= clients })
	}
	if err != nil {
		return err
	}
	clock.Sleep(ctx, 2*time.Second)
	start, failures := beat.Now(), make([]error, clients)
	var pausing sync.WaitGroup
	for i, client := range f.clients {
		f.mu.Lock()
		f.doomed[i] = true
		f.mu.Unlock()
		pausing.Go(func() {
			time.Sleep(time.Duration(i%phases) * time.Second / phases)
			failures[i] = client.Process.Signal(syscall.SIGSTOP)
			time.Sleep(time.Duration(lengths[i/phases]) * time.Millisecond)
			_ = client.Process.Signal(syscall.SIGCONT) // it may have ended, which counts as a loss
		})
	}
	pausing.Wait()
	clock.Sleep(ctx, 3*time.Second)
	if err := errors.Join(errors.Join(failures...), ctx.Err()); err != nil {
		return err
	}
	lost, longest := f.lost(start), 0
	if first := slices.Min(append(lost, clients)) / phases; first > 0 {
		longest = lengths[first-1]
	}
	f.compared(fmt.Sprintf("the longest silence that %d of %[1]d clients rode out, ms", phases), float64(longest))
	return nil
}

func churn(ctx context.Context, f *fleet) error {
	start, err := f.launch(ctx, 1, 1, "--callers", "64")
	if err != nil {
		return err
	}
	warm, warmErr := f.awaitDone(ctx, func(e event) bool { return e.at > start+time.Second })
	last, lastErr := f.awaitDone(ctx, func(e event) bool { return e.at > warm.at+4*time.Second })
	if err := errors.Join(warmErr, lastErr); err != nil {
		return err
	}
	f.compared("distinct elections taken and released a second", float64(last.number-warm.number)/(last.at-warm.at).Seconds())
	return nil
}
