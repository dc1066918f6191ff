package kube

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/caucus/caucus/internal/hosted"
)

func encoded(t *testing.T, base *coordinationv1.Lease, record hosted.Record, now time.Time) *coordinationv1.Lease {
	t.Helper()
	lease, err := encode(base, record, now)
	if err != nil {
		t.Fatal(err)
	}
	lease.ResourceVersion = "7"
	return lease
}

func TestEachRenewalIsInALaterSecond(t *testing.T) {
	start := time.Unix(1000, 0)
	record := hosted.Record{Holder: "a", Length: minLease}
	lease := encoded(t, &coordinationv1.Lease{}, record, start)
	record.Token = 7
	for _, step := range []struct {
		clock time.Duration
		want  int64
	}{{900 * time.Millisecond, 1001}, {-time.Hour, 1002}, {time.Minute, 1060}} {
		lease = encoded(t, lease, record, start.Add(step.clock))
		if got := lease.Spec.RenewTime.Unix(); got != step.want || *lease.Spec.LeaseTransitions != 1 {
			t.Errorf("at %v the second is %d, want %d, in %v", step.clock, got, step.want, lease.Spec)
		}
	}
}

func TestWhatOthersWriteIsReadSafely(t *testing.T) {
	own := hosted.Record{Holder: "a", Length: 30 * time.Second, Token: 5, Sent: 1}
	for name, c := range map[string]struct {
		holder      string
		transitions int32
		want        hosted.Record
	}{
		"length edited":           {"a", 0, own},
		"taken by client-go":      {"b", 1, hosted.Record{Holder: "b", Length: time.Second}},
		"taken, then released":    {"", 1, hosted.Record{Length: time.Second}},
		"released by a past peer": {"", 0, hosted.Record{Holder: "a", Length: own.Length, Vacant: true}},
	} {
		lease := encoded(t, &coordinationv1.Lease{}, own, time.Unix(1000, 0))
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &c.holder, LeaseTransitions: &c.transitions, LeaseDurationSeconds: new(int32(1))}
		if entry, err := decode(lease); err != nil || entry.Record != c.want {
			t.Errorf("%s: read %+v (%v), want %+v", name, entry.Record, err, c.want)
		}
	}
}

func TestOnlyAVersionThatCanBeATokenIsAccepted(t *testing.T) {
	for version, ok := range map[string]bool{"9007199254740991": true, "9007199254740992": false, "abc": false, "0": false, "": false} {
		var lease coordinationv1.Lease
		lease.ResourceVersion = version
		if _, err := decode(&lease); (err == nil) != ok {
			t.Errorf("version %q: %v", version, err)
		}
	}
}

func TestLengthsAreWholeSeconds(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{0: defaultLease, time.Second: minLease, 4001 * time.Millisecond: 5 * time.Second} {
		if got := new(record).Length(asked); got != want {
			t.Errorf("a lease of %v became %v, want %v", asked, got, want)
		}
	}
}
