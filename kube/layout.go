package kube

import (
	"crypto/sha256"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/caucus/caucus/engine"
)

const (
	// clusterLabel is on each of a cluster's Leases but the default one, so that one watch finds them.
	clusterLabel = "caucus/cluster"
	// nameAnnotation is on the same Leases, and holds the name of the record.
	nameAnnotation = "caucus/name"
)

// layout maps a cluster's records to Leases.
type layout struct{ cluster string }

func (l layout) leaseName(record string) string {
	if record == engine.Default {
		return l.cluster
	}
	return slug(l.cluster + "/" + record)
}

func (l layout) labelValue() string {
	if len(l.cluster) <= validation.LabelValueMaxLength {
		return l.cluster
	}
	return slug(l.cluster)
}

// slug returns a valid name or label value that resembles the text, and that no other text gives.
func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') })
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.46s-%x", strings.Join(words, "-"), sum[:8])
}

// recordName finds out which record a Lease is, if it is one of this cluster's.
func (l layout) recordName(lease *coordinationv1.Lease) (name string, ours bool) {
	if lease.Name == l.cluster {
		return engine.Default, true
	}
	name = lease.Annotations[nameAnnotation]
	return name, lease.Name == l.leaseName(name)
}

// leaseOf returns a copy of the record's Lease, or a blank Lease if the record is missing.
func (l layout) leaseOf(record engine.Record) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.leaseName(record.Name)}}
	if stored, exists := record.Native.(*coordinationv1.Lease); exists {
		lease = stored.DeepCopy()
	}
	if record.Name != engine.Default {
		metav1.SetMetaDataLabel(&lease.ObjectMeta, clusterLabel, l.labelValue())
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, nameAnnotation, record.Name)
	}
	return lease
}
