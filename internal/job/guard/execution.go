package guard

import (
	"errors"
	"syscall"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/tree"
)

const (
	// A tree is braced this long before it is killed. One that has been asked to stop may exit at
	// any moment, so it is braced for longer.
	braceLead         = 50 * time.Millisecond
	stoppingBraceLead = 500 * time.Millisecond
	// braceTail is how long after SIGKILL a process may wait for a processor to die on.
	braceTail = 250 * time.Millisecond
	// orphanInterval is how often a stopping tree is searched for processes that missed the request.
	orphanInterval = 25 * time.Millisecond
)

// execution is one plan, as the guard carries it out.
type execution struct {
	*server
	slot     int
	plan     *Plan
	deadline *instant
	stop     chan struct{}
	stopping bool
	signals  relay
}

func (e *execution) requestStop() {
	select {
	case e.stop <- struct{}{}:
	default:
	}
}

// before returns the time that is the lead ahead of the lease's end, as it is renewed.
func (e *execution) before(lead time.Duration) func() clock.Time {
	return func() clock.Time { return e.deadline.get().Add(-lead) }
}

// run returns when nothing is left of any of the plan's trees.
func (e *execution) run(lossOnly bool) (result Result) {
	if lossOnly {
		return Result{Loss: e.runLoss()}
	}
	if e.late() {
		return Result{Work: Outcome{Expired: true}}
	}
	if e.plan.Gain != nil {
		gain := e.forest.NewTree()
		defer e.watchdog.watch(e.before(e.plan.Margin), gain.Strike, false).cancel() // for what it leaves running
		var started bool
		if result.Gain, started = e.runUntilExit(gain, e.plan.Gain); started {
			defer gain.Kill()
		}
	}
	if !result.Gain.Failed() && !e.stopping {
		result.Work = e.runWork()
	}
	if e.plan.Loss != nil {
		result.Loss = e.runLoss()
	}
	return result
}

// late reports whether it is too late to start Gain or Work.
func (e *execution) late() bool {
	select {
	case <-e.callerGone:
		return true
	default:
		return clock.Now() >= e.before(e.plan.workLead())()
	}
}

func (e *execution) runWork() Outcome {
	if e.plan.Work == nil {
		w := e.watchdog.watch(e.before(e.plan.workLead()), func() {}, false)
		defer w.cancel()
		select {
		case <-e.stop:
		case <-e.callerGone:
		case <-w.struck:
		}
		return Outcome{Expired: w.expired()}
	}
	work := e.forest.NewTree()
	outcome, started := e.runUntilExit(work, e.plan.Work)
	if started {
		work.Kill()
		e.signals.setWork(nil)
		outcome.Output = work.Output()
	}
	return outcome
}

// runUntilExit runs Gain or Work. It leaves processes behind only if the command exited by itself with status 0.
func (e *execution) runUntilExit(t *tree.Tree, command *tree.Command) (_ Outcome, started bool) {
	if e.late() {
		return Outcome{Expired: true}, false
	}
	getsSignals := command == e.plan.Work && !command.Check
	if getsSignals {
		e.signals.expectWork()
	}
	w := e.watchdog.watch(e.before(e.plan.workLead()), t.Strike, command.Check)
	defer w.cancel()
	if err := t.Start(*command, w.struck); err != nil {
		if e.signals.setWork(nil); w.expired() {
			return Outcome{Expired: true}, false
		}
		return startFailure(err), false
	}
	if getsSignals {
		e.signals.setWork(t)
	}
	e.report(report{Slot: e.slot, Target: t.Target()})
	finished := e.await(t, w)
	expired := w.expired()
	if !finished || expired || t.Exit().Status != 0 {
		t.Kill()
	} else if command == e.plan.Gain {
		e.report(report{Slot: e.slot}) // what it left has longer to live than the caller allows a target
	}
	return Outcome{Exit: t.Exit(), Expired: expired}, true
}

// await returns when the command has finished, or when the tree must be killed.
func (e *execution) await(t *tree.Tree, w *watch) (finished bool) {
	var (
		exited, gone       = t.Exited(), (<-chan struct{})(nil)
		graceOver, orphans <-chan time.Time
	)
	bracing := bracing{tree: t, killAt: w.at, timer: time.NewTimer(0)}
	defer bracing.timer.Stop()
	for {
		select {
		case <-w.struck:
			return false
		case <-graceOver:
			return false
		case <-gone:
			return false
		case <-e.callerGone:
			t.Freeze()
			t.Brace(braceTail)
			return false
		case <-bracing.timer.C:
			bracing.update(e.stopping)
		case <-e.stop:
			e.stopping, graceOver = true, time.After(e.plan.Grace)
			bracing.update(e.stopping)
			t.Ask()
		case <-exited:
			// A command that exits has finished. One that SIGTERM just felled is mostly a wrapper,
			// such as sh -c, and the work below it still deserves the grace.
			if !e.stopping || !t.Exit().Signaled {
				return true
			}
			exited, gone, orphans = nil, t.Gone(), time.After(0)
		case <-orphans:
			t.AskOrphans()
			orphans = time.After(orphanInterval)
		}
	}
}

// runLoss gives the hook the rest of the lease. A hook that starts too late for that, as after a
// pause of the whole host, still gets half its time: it undoes what Gain did, which would otherwise stay.
func (e *execution) runLoss() Outcome {
	t := e.forest.NewTree()
	if err := t.Start(*e.plan.Loss, nil); err != nil {
		return startFailure(err)
	}
	now, leaseEnd := clock.Now(), e.before(e.plan.Margin)
	earliest, latest := now.Add(e.plan.LossTime/2), now.Add(max(e.plan.Grace, e.plan.LossTime))
	w := e.watchdog.watch(func() clock.Time { return min(max(leaseEnd(), earliest), latest) }, t.Strike, false)
	defer w.cancel()
	select {
	case <-t.Exited():
	case <-w.struck:
	}
	expired := w.expired()
	t.Kill()
	return Outcome{Exit: t.Exit(), Expired: expired}
}

func startFailure(err error) Outcome {
	errno := syscall.EINVAL
	errors.As(err, &errno)
	return Outcome{Errno: errno}
}

// bracing braces a tree whenever the time to kill it comes near.
type bracing struct {
	tree   *tree.Tree
	killAt func() clock.Time
	timer  *time.Timer
	until  clock.Time // when the last bracing ends
}

func (b *bracing) update(stopping bool) {
	lead := braceLead
	if stopping {
		lead = stoppingBraceLead
	}
	now := clock.Now()
	left := b.killAt().Sub(now)
	if left <= lead && now >= b.until {
		b.until = now.Add(max(left, 0) + braceTail)
		b.tree.Brace(b.until.Sub(now))
	}
	b.timer.Reset(max(left-lead, b.until.Sub(now)))
}
