package route

import (
	"bytes"
	"slices"
	"testing"

	"github.com/caucus/caucus/internal/clock"
)

type recording struct{ packets, messages [][]byte }

func (r *recording) Transmit(_ string, packet []byte) {
	r.packets = append(r.packets, bytes.Clone(packet))
}
func (r *recording) Deliver(_ string, payload []byte) {
	r.messages = append(r.messages, bytes.Clone(payload))
}

func TestWaitsAtEitherEndAreNoPartOfTheRoundTrip(t *testing.T) {
	var fromClient, fromMember recording
	client, member := NewDirect("member", 1, MaxAssembly, &fromClient), NewDirect("client", 2, MaxAssembly, &fromMember)
	at := func(millis clock.Time) clock.Time { return millis * clock.Time(ms) }
	client.Send(at(0), nil)
	member.Receive(at(35), at(5), fromClient.packets[0])
	member.Send(at(40), nil)
	if client.Unanswered(at(60)) != 60*ms {
		t.Errorf("unanswered for %v", client.Unanswered(at(60)))
	}
	client.Receive(at(70), at(45), fromMember.packets[0])
	if client.RoundTrip() != 10*ms || client.Unanswered(at(80)) != 0 {
		t.Errorf("round trip %v, unanswered for %v", client.RoundTrip(), client.Unanswered(at(80)))
	}
}

func TestABurstIsJoinedThoughItsFragmentsAreInterleaved(t *testing.T) {
	const burst = 32
	var sent, got recording
	from, to := NewDirect("to", 1, MaxAssembly, &sent), NewDirect("from", 2, MaxAssembly, &got)
	var messages [][]byte
	for i := range byte(burst) {
		messages = append(messages, bytes.Repeat([]byte{i}, MaxPayload))
		from.Send(0, messages[i])
	}
	for fragment := maxFragments - 1; fragment >= 0; fragment-- {
		for message := range burst {
			to.Receive(0, 0, sent.packets[message*maxFragments+fragment])
		}
	}
	if !slices.EqualFunc(got.messages, messages, bytes.Equal) {
		t.Errorf("%d messages arrived, or not whole", len(got.messages))
	}
}
