package store

import (
	"slices"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
)

// Fold adds the next record to the sum of the earlier ones. Folding a record twice in a row is the
// same as folding it once. It leaves next as it is, and shares only the messages inside it.
func Fold(into, next *pb.Record) {
	if next.GetSnapshot() != nil {
		into.Reset()
		into.Snapshot = next.Snapshot
	}
	if next.GetHardState() != nil {
		into.HardState = next.HardState
	}
	if entries := next.GetEntries(); len(entries) > 0 {
		kept := len(into.Entries)
		for kept > 0 && into.Entries[kept-1].GetIndex() >= entries[0].GetIndex() {
			kept--
		}
		into.Entries = append(into.Entries[:kept], entries...)
	}
	for _, session := range next.GetRevoked() {
		if !slices.Contains(into.Revoked, session) {
			into.Revoked = append(into.Revoked, session)
		}
	}
	if next.GetRetired() != "" {
		into.Retired = next.Retired
	}
	into.MayFound = into.MayFound || next.GetMayFound()
}
