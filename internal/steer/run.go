package steer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// CheckEvery is the pause between two checks.
	CheckEvery = 2 * time.Second
	// patience bounds a single run. It covers the two rounds that confirm a change, twice over.
	patience = 2 * time.Minute
)

// Options says how to steer.
type Options struct {
	Policy Policy
	Apply  bool // move the leader, and not only say so
	Watch  bool // go on until the context ends

	// Report receives the outcome: once, or under Watch whenever it changes.
	Report func(Decision) error
	// Waiting is told when a single run starts to wait for something else.
	Waiting func(Decision)
	// Trouble receives each new error that a watch outlives.
	Trouble func(error)
}

// Run steers the cluster. A fault at the first check ends it, since that is most likely in the
// options. After that, a watch ends only with its context, or when etcd refuses it the right to move.
func Run(ctx context.Context, cluster Cluster, options Options) error {
	snapshot, err := cluster.Observe(ctx)
	if err == nil {
		err = options.Policy.check(snapshot)
	}
	if err == nil {
		r := &run{Options: options, cluster: cluster, controller: Controller{Policy: options.Policy}, now: clock.Runtime()}
		err = r.loop(ctx, snapshot)
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case options.Watch:
		return nil
	}
	return errors.New("interrupted; run again to see which member leads")
}

type run struct {
	Options
	cluster    Cluster
	controller Controller
	now        clock.Source

	said    gist
	trouble string
}

// gist is as much of a decision as makes it news.
type gist struct {
	action         Action
	leader, target string
}

func (r *run) loop(ctx context.Context, snapshot Snapshot) error {
	var unobserved error
	for start := r.now(); ; snapshot, unobserved = r.cluster.Observe(ctx) {
		overdue := r.now().Sub(start) > patience
		d, err := Decision{}, unobserved
		if err == nil {
			d, err = r.check(ctx, snapshot)
		}
		switch {
		case err == nil:
			r.trouble = ""
			if done, err := r.conclude(d, overdue); done || err != nil {
				return err
			}
		case !r.Watch || ctx.Err() != nil || errors.Is(err, ErrDenied):
			return err
		default:
			r.outlive(err)
		}
		if !clock.Sleep(ctx, CheckEvery) {
			return ctx.Err()
		}
	}
}

// check decides, and acts on the decision if it may.
func (r *run) check(ctx context.Context, s Snapshot) (Decision, error) {
	d := r.controller.Check(r.now(), s)
	switch {
	case !r.Apply && d.Target.Name != "":
		d.Action = WouldMove
	case d.Action == Move:
		target, _ := s.named(d.Target.Name)
		r.controller.Attempted(r.now())
		if err := r.cluster.MoveLeader(ctx, s.Leader, target.ID); err != nil {
			return d, fmt.Errorf("move the leader from %s to %s: %w", d.Leader.Name, target.Name, err)
		}
		d.Action = Moved
	}
	return d, nil
}

// conclude passes on what is new in a decision, and reports whether the run is over.
func (r *run) conclude(d Decision, overdue bool) (done bool, err error) {
	// A long history hides a recent change, so it may advise but cannot settle a run that is to act.
	if d.Action == Stay && !d.Current && r.Apply && !r.Watch {
		d.Action = Measure
	}
	said := r.said
	r.said = gist{d.Action, d.Leader.Name, d.Target.Name}
	unsettled := d.Action == Measure || d.Action == Confirm
	switch {
	case r.Watch && said == r.said:
		return false, nil
	case r.Watch || !unsettled:
		return !r.Watch, r.Report(d)
	case overdue:
		return true, fmt.Errorf("the members' round trips did not settle within %v, so nothing was moved; try again, or use --watch", patience)
	case said != r.said:
		r.Waiting(d)
	}
	return false, nil
}

func (r *run) outlive(err error) {
	r.controller.Missed()
	if err.Error() != r.trouble {
		r.Trouble(err)
	}
	r.trouble, r.said = err.Error(), gist{}
}
