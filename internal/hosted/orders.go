package hosted

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

// orderLife is how long an order is pursued after it was last repeated.
const orderLife = 2 * time.Second

type pendingOrder struct {
	election.Order
	until clock.Time
}

// Do starts or continues an order, as [election.Backend] describes.
func (m *Machine) Do(order election.Order) (done bool, err error) {
	switch order.Verb {
	case election.AddMember, election.RemoveMember:
		return false, errors.New("an engine stores no members; change each node's peers instead")
	case election.Drain, election.Undrain:
		return m.drain(order)
	}
	t := m.tableOf(order.Election)
	if t == m.named.table && m.denied() {
		return false, m.contact.wide.err
	}
	return t.do(order)
}

// drain gives an order to each table that knows the node.
func (m *Machine) drain(order election.Order) (done bool, err error) {
	m.named.wide = true
	if !m.named.table.known() && !m.denied() || !m.single.table.known() {
		return false, nil
	}
	done = true
	var refusals []error
	for _, t := range m.tables() {
		if !t.known() || t.State == engine.Missing || t == m.named.table && m.denied() {
			continue
		}
		if finished, err := t.do(order); err != nil {
			refusals = append(refusals, err)
		} else {
			done = done && finished
		}
	}
	if _, _, err := m.Snapshot().Table.Obey(order, func(election.SessionID) bool { return false }); err != nil {
		return false, err
	}
	for _, err := range refusals {
		if !errors.Is(err, errUnknownNode) {
			return false, err
		}
	}
	return done, nil
}

var errUnknownNode = errors.New("the node is not in this table")

func (t *tableRecord) do(order election.Order) (done bool, err error) {
	m := t.m
	switch {
	case t.State == engine.Foreign && t.Holder != "":
		return false, fmt.Errorf("%s leads, and takes no orders: it is client-go, or the first release of Caucus", foreignName(t.Record))
	case !t.known() || !t.sound && t.trusted != nil:
		return false, nil
	}
	_, done, err = t.contents.Obey(order, t.leases.silent)
	switch {
	case err != nil && order.Verb == election.Drain:
		err = errUnknownNode
	case err != nil && order.Verb == election.Delete && !t.anyAlive(t.newDraft(), order):
		err = nil // its candidates may all be dead, with nobody left to end their sessions
	case err == nil && !done && errors.Is(m.contact.refusal(), engine.ErrDenied):
		err = m.contact.refusal()
	}
	t.orders = slices.DeleteFunc(t.orders, func(o pendingOrder) bool { return o.Order == order })
	if !done && err == nil {
		t.orders = append(t.orders, pendingOrder{order, m.now.Add(orderLife)})
	}
	return done, err
}

// anyAlive reports whether a candidate that an order bears on is known to be alive.
func (t *tableRecord) anyAlive(d *draft, order election.Order) (alive bool) {
	for _, id := range d.table().SessionIDs() {
		s := d.table().Sessions[id]
		if s.Elections[order.Election] != nil && (order.Verb == election.Delete || s.Name == order.Node) {
			alive = t.leases.vouch(d, id) || alive
		}
	}
	return alive
}

func (t *tableRecord) addOrders(d *draft) {
	for _, order := range t.orders {
		next, _, err := d.table().Obey(order.Order, t.leases.silent)
		switch {
		case order.Verb == election.Delete && err != nil:
			t.anyAlive(d, order.Order)
		case next != nil && (order.Verb != election.Pin || t.anyAlive(d, order.Order)):
			d.apply(next)
		}
	}
}
