package kube

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/caucus/caucus/engine"
)

const (
	headerAnnotation = "caucus/header"
	dataAnnotation   = "caucus/data"
	// firstAnnotation is where the first release of Caucus keeps its record.
	firstAnnotation = "caucus/record"
	// fieldManager is the name under which the API server notes what Caucus has written.
	fieldManager = "caucus-election"
)

// header says what Caucus last wrote, of which the Lease's own fields are a copy for client-go.
// client-go leaves the annotations in place when it takes the Lease, but counts a transition.
type header struct {
	Holder      string        `json:"holder,omitempty"`
	Lease       time.Duration `json:"lease,omitempty"`
	Transitions int32         `json:"transitions"`
	Base64      bool          `json:"base64,omitempty"`
	Checksum    uint32        `json:"checksum"`
	// Nonce makes each write a change, which the API server would otherwise skip. It also tells two
	// writes apart when a restored server uses a resource version a second time.
	Nonce string `json:"nonce"`
}

// firstFormat is the part of the first release's annotation that the Lease's own fields do not repeat.
type firstFormat struct {
	Holder      string `json:"holder"`
	Vacant      bool   `json:"vacant"`
	Token       uint64 `json:"token"`
	Transitions int32  `json:"transitions"`
}

func decode(name string, lease *coordinationv1.Lease) engine.Record {
	var own header
	written := json.Unmarshal([]byte(lease.Annotations[headerAnnotation]), &own) == nil
	data, sound := decodeData(lease.Annotations[dataAnnotation], own)
	record := engine.Record{
		Name: name, Revision: engine.Revision(string(lease.UID) + "/" + lease.ResourceVersion + "/" + own.Nonce),
		Data: data, Native: lease,
		Holder: ptr.Deref(lease.Spec.HolderIdentity, ""),
		Lease:  time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
	}
	switch transitions := ptr.Deref(lease.Spec.LeaseTransitions, 0); {
	case !written:
		record.State, record.Token = foreignState(lease)
	case setByOthers(lease, headerAnnotation): // a saved copy has been applied
		record.State = engine.Suspect
	case transitions > own.Transitions:
		record.State, record.Token = foreignState(lease)
	case transitions == own.Transitions && record.Holder == own.Holder && sound && !setByOthers(lease, "renewTime"):
		record.State, record.Lease = engine.Intact, own.Lease
		record.Revision = cmp.Or(intactRevision(lease, own), record.Revision)
	default:
		// Someone has cleared or changed the holder, who may not know. A client-go candidate does that
		// when it releases a Lease that it has already lost, and a saved copy does it to client-go.
		record.State = engine.Suspect
	}
	if record.State == engine.Suspect {
		record.Lease = max(record.Lease, own.Lease)
	}
	return record
}

func decodeData(text string, own header) (data []byte, sound bool) {
	data = []byte(text)
	if own.Base64 {
		data, _ = base64.StdEncoding.DecodeString(text) // the checksum tells
	}
	if crc32.ChecksumIEEE(data) != own.Checksum {
		return nil, false
	}
	return data, true
}

// intactRevision returns a revision that an edit of labels, or of other programs' annotations, leaves as
// it is. It returns "" if the API server has not noted that Caucus set the time of renewal.
//
// The nonce alone would not do: client-go could take the Lease, and someone then put its fields back. But a
// field that another program changes or removes stops being Caucus's until Caucus next writes, whatever
// value it is given later. So the list of Caucus's fields is part of the revision. Only a further write
// that sets the managed fields themselves can hide the change.
func intactRevision(lease *coordinationv1.Lease, own header) engine.Revision {
	for _, entry := range lease.ManagedFields {
		if entry.Manager == fieldManager && manages(entry, "renewTime") {
			state, _ := json.Marshal([]any{entry.FieldsV1, lease.Spec}) // both came from JSON
			return engine.Revision(fmt.Sprintf("%s/%s/%.8x", lease.UID, own.Nonce, sha256.Sum256(state)))
		}
	}
	return ""
}

// setByOthers reports whether something other than Caucus has last changed a field.
func setByOthers(lease *coordinationv1.Lease, field string) bool {
	return slices.ContainsFunc(lease.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldManager && manages(entry, field)
	})
}

// manages reports whether the API server has noted the entry's program as the last to change a field.
func manages(entry metav1.ManagedFieldsEntry, field string) bool {
	fields, _ := json.Marshal(entry.FieldsV1) // it is JSON already
	return bytes.Contains(fields, []byte(`"f:`+field+`"`))
}

// foreignState judges a Lease that Caucus was not the last to take.
func foreignState(lease *coordinationv1.Lease) (state engine.State, token uint64) {
	spec := lease.Spec
	holder, seconds := ptr.Deref(spec.HolderIdentity, ""), ptr.Deref(spec.LeaseDurationSeconds, 0)
	var first firstFormat
	if json.Unmarshal([]byte(lease.Annotations[firstAnnotation]), &first) == nil && first.Transitions == ptr.Deref(spec.LeaseTransitions, 0) {
		if first.Vacant || first.Holder != holder {
			return engine.Suspect, 0
		}
		token = first.Token
	}
	// A release sets a duration of one second and the time. A manifest has neither, and a saved copy
	// has a time from before the Lease was made.
	released := seconds == 1 && spec.RenewTime != nil && !spec.RenewTime.Time.Before(lease.CreationTimestamp.Time)
	if holder != "" && seconds > 0 || holder == "" && released {
		return engine.Foreign, token
	}
	return engine.Suspect, 0
}

// encode returns the Lease of old with next in it, and all else as it was.
func (l layout) encode(old, next engine.Record, now time.Time) *coordinationv1.Lease {
	lease := l.leaseOf(old)
	spec := &lease.Spec
	transitions := ptr.Deref(spec.LeaseTransitions, 0)
	changesHands := old.State != engine.Intact || next.Holder != old.Holder
	if changesHands && next.Holder != "" {
		transitions++
		spec.AcquireTime = &metav1.MicroTime{Time: now}
	}
	switch {
	case changesHands || spec.RenewTime == nil:
		spec.RenewTime = &metav1.MicroTime{Time: now}
	case next.Renews && now.Unix() > spec.RenewTime.Unix():
		spec.RenewTime.Time = now
	case next.Renews:
		// client-go compares whole seconds, and would take this renewal for silence.
		spec.RenewTime.Time = time.Unix(spec.RenewTime.Unix()+1, 0)
	}
	spec.HolderIdentity, spec.LeaseTransitions = &next.Holder, &transitions
	spec.LeaseDurationSeconds = new(int32(max(1, min(math.Ceil(next.Lease.Seconds()), math.MaxInt32))))

	own := header{
		Holder: next.Holder, Lease: next.Lease, Transitions: transitions, Nonce: rand.Text()[:13],
		Checksum: crc32.ChecksumIEEE(next.Data), Base64: slices.ContainsFunc(next.Data, func(b byte) bool { return b < ' ' || b > '~' }),
	}
	text := string(next.Data)
	if own.Base64 {
		text = base64.StdEncoding.EncodeToString(next.Data)
	}
	encoded, _ := json.Marshal(own) // strings and numbers cannot fail
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, headerAnnotation, string(encoded))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, dataAnnotation, text)
	delete(lease.Annotations, firstAnnotation)
	lease.ManagedFields = nil // the API server keeps its own
	return lease
}
