package kube

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/caucus/caucus/internal/hosted"
)

const annotationKey = "caucus/record"

// annotation holds the whole record, of which the Lease's own fields are a copy for client-go.
// client-go leaves it in place when it takes the Lease, but counts a transition, so the annotation
// is in force only while the counts agree.
type annotation struct {
	hosted.Record
	Transitions int32 `json:"transitions"`
}

func wholeSeconds(d time.Duration) int32 { return int32((d + time.Second - 1) / time.Second) }

func decode(lease *coordinationv1.Lease) (hosted.Entry, error) {
	revision, err := strconv.ParseUint(lease.ResourceVersion, 10, 53)
	if err != nil || revision == 0 {
		return hosted.Entry{}, fmt.Errorf("the resource version %q cannot serve as a token, which is a number below 2^53", lease.ResourceVersion)
	}
	entry := hosted.Entry{Revision: revision, Object: lease, Record: hosted.Record{
		Holder: ptr.Deref(lease.Spec.HolderIdentity, ""),
		Length: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
	}}
	var own annotation
	inForce := json.Unmarshal([]byte(lease.Annotations[annotationKey]), &own) == nil &&
		own.Transitions == ptr.Deref(lease.Spec.LeaseTransitions, 0)
	switch {
	case !inForce:
	case own.Holder == entry.Holder:
		entry.Record = own.Record
	case own.Holder != "":
		// Someone else cleared or changed the holder, who may not know. A client-go candidate does
		// that when it releases a Lease that it has already lost.
		entry.Record = hosted.Record{Holder: own.Holder, Length: max(own.Length, entry.Length), Vacant: true}
	}
	return entry, nil
}

// encode returns base with the record in it, and all else as it was.
func encode(base *coordinationv1.Lease, record hosted.Record, now time.Time) (*coordinationv1.Lease, error) {
	lease := base.DeepCopy()
	spec := &lease.Spec
	transitions := ptr.Deref(spec.LeaseTransitions, 0)
	renewed := now
	if record.Claims() {
		transitions++
		spec.AcquireTime = &metav1.MicroTime{Time: now}
	} else if record.Held() && spec.RenewTime != nil && now.Unix() <= spec.RenewTime.Unix() {
		// client-go compares whole seconds, and would take this renewal for silence.
		renewed = time.Unix(spec.RenewTime.Unix()+1, 0)
	}
	spec.HolderIdentity, spec.LeaseTransitions = &record.Holder, &transitions
	spec.LeaseDurationSeconds = new(max(1, wholeSeconds(record.Length)))
	spec.RenewTime = &metav1.MicroTime{Time: renewed}
	encoded, err := json.Marshal(annotation{record, transitions})
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationKey, string(encoded))
	return lease, err
}
