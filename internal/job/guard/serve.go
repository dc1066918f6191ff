package guard

import (
	"sync"

	"github.com/caucus/caucus/internal/job/tree"
)

// server is the guard's side of the protocol.
type server struct {
	forest   *tree.Forest
	watchdog *watchdog
	report   func(report)
	// callerGone is closed when the orders end.
	callerGone chan struct{}
}

// serve follows orders until they end. Then it kills what still runs, finishes the hooks that are
// owed, and returns the last order to prove a crash.
func serve(memory *shared, orders <-chan order, send func(report)) (proof order) {
	s := &server{report: send, callerGone: make(chan struct{})}
	if err := s.prepare(<-orders); err != nil {
		send(report{Problem: err.Error()})
		return proof
	}
	send(report{})
	var running sync.WaitGroup
	executions := map[int]*execution{} // the latest in each slot
	for o := range orders {
		switch o.Kind {
		case orderStart:
			e := &execution{server: s, slot: o.Slot, plan: o.Plan, deadline: &memory.deadlines[o.Slot], stop: make(chan struct{}, 1)}
			executions[o.Slot] = e
			running.Go(func() { send(report{Slot: o.Slot, Ended: true, Result: e.run(o.LossOnly)}) })
		case orderStop:
			if e := executions[o.Slot]; e != nil { // the order may have been meant for an earlier guard
				e.requestStop()
			}
		case orderCut:
			s.watchdog.review(0, false)
		case orderSignal:
			for _, e := range executions {
				e.signals.pass(o.Signal)
			}
		case orderProve:
			proof = o
		}
	}
	close(s.callerGone)
	running.Wait()
	return proof
}

func (s *server) prepare(hello order) (err error) {
	if !hello.Commands {
		return nil
	}
	if s.forest, err = tree.NewForest(hello.Class); err != nil {
		return err
	}
	s.watchdog, err = startWatchdog(hello.Class)
	return err
}
