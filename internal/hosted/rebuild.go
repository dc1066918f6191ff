package hosted

import (
	"fmt"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// quarantine returns the longest lease that a holder may have under a state that was lost.
func (t *tableRecord) quarantine() time.Duration {
	longest := max(t.maxLease, t.lastLease)
	for _, s := range t.contents.Sessions {
		longest = max(longest, s.MaxLease)
	}
	return longest
}

func quarantineReason(wait time.Duration) string {
	return fmt.Sprintf("the record is new or was rebuilt, so a holder from before it may still be acting; that is waited out once, for %v",
		wait.Round(100*time.Millisecond))
}

// rebuild returns the first write of a new epoch, or nil if it is not time for one.
//
// Waiting first and then writing a free record would not do, since a missing record could come and
// go again unseen. Only a record that exists has a revision to compare.
func (t *tableRecord) rebuild() *draft {
	m, foreign := t.m, t.State == engine.Foreign
	if t.key == 0 || !t.known() || fromLaterRelease(t.Record) || foreign && !m.due(m.single.foreignEndsAt()) {
		return nil
	}
	parent, contents := t.newestState()
	stored := contents.Encode()
	stored.LastToken, stored.RecoveredAt = max(stored.LastToken, t.lastToken), m.wall.UnixMicro()
	// The random part tells apart two nodes that find the record missing at one instant.
	epoch := election.NextToken(max(t.trusted.GetEpoch(), t.body.GetEpoch()), m.wall.UnixMicro()) + m.random.Uint64N(1<<16)
	d := &draft{t: t, copy: mustDecode(stored), changed: true, renews: true, body: &hostedpb.Record{
		Epoch: epoch, Serial: parent.GetSerial() + 1, ParentEpoch: parent.GetEpoch(), ParentSerial: parent.GetSerial(),
		Lease: parent.GetLease(), Quarantine: max(int64(t.quarantine()), parent.GetQuarantine(), parent.GetLease().GetLength()),
	}}
	if foreign {
		m.single.takeBack(d)
	}
	return d
}

// newestState chooses between what the node remembers and what a damaged record still holds.
func (t *tableRecord) newestState() (*hostedpb.Record, *election.Table) {
	left := t.body
	if left.GetEpoch() > t.trusted.GetEpoch() || left.GetEpoch() == t.trusted.GetEpoch() && left.GetSerial() > t.trusted.GetSerial() {
		if contents, err := decodeTable(left.Table); err == nil {
			return left, contents
		}
	}
	return t.trusted, t.contents
}
