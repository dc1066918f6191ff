package mesh

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Why a peer cannot be spoken to. The errors of Troubles and Call wrap one of these.
var (
	ErrSecret     = errors.New("has another secret")
	ErrVersion    = errors.New("speaks another protocol")
	ErrCluster    = errors.New("is in another cluster")
	ErrName       = errors.New("has another name")
	ErrStranger   = errors.New("does not list this node")
	ErrDuplicate  = errors.New("two live processes claim one name")
	ErrFull       = errors.New("has as many clients as the limit allows")
	ErrOwnAddress = errors.New("is this node's own address, and does not lead to this host yet")
	ErrLookup     = errors.New("cannot be looked up")
	ErrSilent     = errors.New("does not answer")
)

// Refused tells a fault of configuration, which a live process has shown, from mere silence.
func Refused(err error) bool {
	refusals := []error{ErrSecret, ErrVersion, ErrCluster, ErrName, ErrStranger, ErrDuplicate, ErrFull}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

func duplicateError(name string) error {
	return fmt.Errorf("%w, %s; stop one, or give each its own name", ErrDuplicate, name)
}

// Troubles tells, by peer, why the direct link to it is down, or that its name is claimed twice.
// A silent peer appears once a first attempt to reach it has failed, within a few seconds.
// A member that cannot bind yet lists itself. A client with no link lists its join addresses.
func (e *endpoint) Troubles() map[string]error {
	e.mu.Lock()
	defer e.mu.Unlock()
	troubles := maps.Clone(e.troubles)
	for name, p := range e.peers {
		if p.rival.proven {
			troubles[name] = duplicateError(name)
		} else if p.trouble != nil {
			troubles[name] = p.trouble
		}
	}
	return troubles
}

// setTrouble signals only a change of cause, since details such as a resolver's port vary.
func (e *endpoint) setTrouble(p *peer, err error) {
	if !sameCause(p.trouble, err) {
		e.troublesChanged()
	}
	p.trouble = err
}

// setOwnTrouble is setTrouble for a subject that is no peer.
func (e *endpoint) setOwnTrouble(subject string, err error) {
	if !sameCause(e.troubles[subject], err) {
		e.troublesChanged()
	}
	if e.troubles[subject] = err; err == nil {
		delete(e.troubles, subject)
	}
}

// moreTelling picks, of two failures, the one that the operator can do more with.
func moreTelling(a, b error) error {
	if b == nil || Refused(a) || a != nil && errors.Is(b, errLater) {
		return a
	}
	return b
}

func sameCause(a, b error) bool { return errors.Is(errors.Unwrap(a), errors.Unwrap(b)) }

func (e *endpoint) troublesChanged() {
	e.changed.raise()
	e.troubled.raise()
}

// logTroubles has a goroutine to itself, so that a blocked log delays no packet.
func (e *endpoint) logTroubles() {
	var logged map[string]error
	for e.troubled.wait(e.ctx) {
		troubles := e.Troubles()
		for _, name := range slices.Sorted(maps.Keys(troubles)) {
			switch err := troubles[name]; {
			case sameCause(logged[name], err):
			case name == e.name:
				e.logger.Warn("waiting to listen", "cause", err)
			default:
				e.logger.Warn("trouble with a peer", "peer", name, "cause", err)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(logged)) {
			switch {
			case troubles[name] != nil:
			case name == e.name:
				e.logger.Info("listening")
			default:
				e.logger.Info("trouble with a peer is over", "peer", name)
			}
		}
		logged = troubles
	}
}
