// Package spread shares the rows of a large table among the processor's cores.
package spread

import (
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// fewRows is the most rows for which starting goroutines would cost more than it saves.
	fewRows = 128
	// run is how many neighbouring rows a worker takes at once, so that the cache lines of a column are
	// fetched by one core only.
	run = 16
)

// Rows visits each row from 0 to count-1 once, roughly in order, and returns the state of each worker
// that took part. No state is used by two goroutines. A small table is visited on the caller's goroutine.
func Rows[State any](count int, newState func() State, visit func(state State, row int)) []State {
	if count <= fewRows {
		state := newState()
		for row := range count {
			visit(state, row)
		}
		return []State{state}
	}
	return share(count, run, newState, visit)
}

func share[State any](count, run int, newState func() State, visit func(state State, row int)) []State {
	states := make([]State, min(runtime.GOMAXPROCS(0), count/run))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for i := range states {
		workers.Go(func() {
			states[i] = newState()
			for end := int(taken.Add(int64(run))); end-run < count; end = int(taken.Add(int64(run))) {
				for row := end - run; row < min(end, count); row++ {
					visit(states[i], row)
				}
			}
		})
	}
	workers.Wait()
	return states
}

// Each is [Rows] for work that keeps no state.
func Each(count int, visit func(row int)) {
	Rows(count, func() struct{} { return struct{}{} }, func(_ struct{}, row int) { visit(row) })
}

// Jobs is [Each] for work of which every piece is worth a goroutine.
func Jobs(count int, do func(job int)) {
	JobsWith(count, func() struct{} { return struct{}{} }, func(_ struct{}, job int) { do(job) })
}

// JobsWith is [Jobs] for work that keeps a state for each worker.
func JobsWith[State any](count int, newState func() State, do func(state State, job int)) {
	share(count, 1, newState, do)
}
