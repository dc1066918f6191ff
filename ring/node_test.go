package ring_test

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/caucus/caucus/ring"
)

func drawIDs(t *rapid.T) []ring.ID {
	id := rapid.Map(rapid.Uint64(), func(n uint64) ring.ID { return ring.ID(n) })
	return rapid.SliceOfNDistinct(id, 1, 20, rapid.ID).Draw(t, "ids")
}

func drawInitiators(t *rapid.T, ids []ring.ID) []ring.ID {
	return rapid.SliceOfN(rapid.SampledFrom(ids), 1, len(ids)).Draw(t, "initiators")
}

func drawCounter(t *rapid.T) ring.Counter {
	return rapid.SampledFrom([]ring.Counter{ring.NodeCounter, ring.MessageCounter}).Draw(t, "counter")
}

// electInAnyOrder lets rapid choose which message arrives next, and when each initiator starts.
// It calls done whenever a message leaves a node done.
func electInAnyOrder(t *rapid.T, ids []ring.ID, size int, counter ring.Counter, done func(*ring.Node)) (messages int, err error) {
	type event struct {
		at      int
		message *ring.Message // nil to start of the node's own accord
	}
	var nodes []ring.Node
	for _, id := range ids {
		nodes = append(nodes, ring.NewNode(id, size, counter))
	}
	var pending []event
	for _, id := range drawInitiators(t, ids) {
		pending = append(pending, event{at: slices.Index(ids, id)})
	}
	for len(pending) > 0 {
		i := rapid.IntRange(0, len(pending)-1).Draw(t, "next")
		e := pending[i]
		pending = slices.Delete(pending, i, i+1)
		node, next := &nodes[e.at], (e.at+1)%len(ids)
		if own, send := node.Wake(); send {
			pending = append(pending, event{next, &own})
		}
		if e.message == nil {
			continue
		}
		messages++
		m, forward, err := node.Receive(*e.message)
		if err != nil {
			return messages, err
		}
		if forward {
			pending = append(pending, event{next, &m})
		}
		if node.Done() {
			done(node)
		}
	}
	return messages, nil
}

func TestEveryNodeEndsOnceKnowingTheLeastID(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := drawIDs(t)
		ended := map[*ring.Node]bool{}
		messages, err := electInAnyOrder(t, ids, len(ids), drawCounter(t), func(node *ring.Node) {
			if ended[node] || node.Least() != slices.Min(ids) {
				t.Fatalf("a node ended on %d (again: %t), want %d once", node.Least(), ended[node], slices.Min(ids))
			}
			ended[node] = true
		})
		if n := len(ids); err != nil || len(ended) != n || messages != n*n {
			t.Fatalf("%d of %d nodes ended after %d messages: %v", len(ended), n, messages, err)
		}
	})
}

func TestMessageCounterElectsNobodyOnARingOfAnotherSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := drawIDs(t)
		size := rapid.IntRange(1, 25).Filter(func(n int) bool { return n != len(ids) }).Draw(t, "size")
		_, err := electInAnyOrder(t, ids, size, ring.MessageCounter, func(*ring.Node) { t.Fatal("a node ended") })
		if !errors.Is(err, ring.ErrWrongSize) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestNodeCounterNoticesAMessageTooMany(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := []ring.ID{4, 2, 3, 1}
		if _, err := electInAnyOrder(t, ids, 3, ring.NodeCounter, func(*ring.Node) {}); !errors.Is(err, ring.ErrWrongSize) {
			t.Fatalf("got %v", err)
		}
	})
}
