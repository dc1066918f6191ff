package mesh

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Why a peer cannot be spoken to. The errors of Troubles and Call wrap one of these.
var (
	ErrSecret    = errors.New("has another secret")
	ErrVersion   = errors.New("speaks another protocol")
	ErrCluster   = errors.New("is in another cluster")
	ErrName      = errors.New("has another name")
	ErrStranger  = errors.New("does not list this node")
	ErrDuplicate = errors.New("two live processes claim one name")
	ErrLookup    = errors.New("cannot be looked up")
	ErrSilent    = errors.New("does not answer")
)

// Refused tells a fault of configuration, which a live process has shown, from mere silence.
func Refused(err error) bool {
	refusals := []error{ErrSecret, ErrVersion, ErrCluster, ErrName, ErrStranger, ErrDuplicate}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

func duplicateError(name string) error {
	return fmt.Errorf("%w, %s; stop one, or give each its own name", ErrDuplicate, name)
}

// Troubles tells, by peer, why the direct link to it is down, or that its name is claimed twice.
// A silent peer appears once a first attempt to reach it has failed, within a few seconds.
func (m *Mesh) Troubles() map[string]error {
	m.mu.Lock()
	defer m.mu.Unlock()
	troubles := map[string]error{}
	for name, p := range m.peers {
		if p.rival.proven {
			troubles[name] = duplicateError(name)
		} else if p.trouble != nil {
			troubles[name] = p.trouble
		}
	}
	return troubles
}

// setTrouble signals only a change of cause, since details such as a resolver's port vary.
func (m *Mesh) setTrouble(p *peer, err error) {
	if !sameCause(p.trouble, err) {
		m.troublesChanged()
	}
	p.trouble = err
}

func sameCause(a, b error) bool { return errors.Is(errors.Unwrap(a), errors.Unwrap(b)) }

func (m *Mesh) troublesChanged() {
	m.changed.raise()
	m.troubled.raise()
}

// logTroubles has a goroutine to itself, so that a blocked log delays no packet.
func (m *Mesh) logTroubles() {
	var logged map[string]error
	for m.troubled.wait(m.ctx) {
		troubles := m.Troubles()
		for _, name := range slices.Sorted(maps.Keys(troubles)) {
			if err := troubles[name]; !sameCause(logged[name], err) {
				m.config.Logger.Warn("trouble with a peer", "peer", name, "cause", err)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(logged)) {
			if troubles[name] == nil {
				m.config.Logger.Info("trouble with a peer is over", "peer", name)
			}
		}
		logged = troubles
	}
}
