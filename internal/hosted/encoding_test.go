package hosted

import (
	"encoding/hex"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

// Users' servers hold these bytes, so every later release must read them.
func TestStoredFormIsPinned(t *testing.T) {
	const golden = "63617563757302090100000000000000100219030000000000000022150901000000000000001002180320" +
		"042805300138012a0105310600000000000000380740084a0109510a000000000000005801"
	body := &hostedpb.Record{
		Epoch: 1, Serial: 2, Writer: 3, Table: []byte{5}, ParentEpoch: 6, ParentSerial: 7, Quarantine: 8, Called: []uint64{9},
		TableEpoch: 10, Ended: true,
		Lease: &hostedpb.Lease{Key: 1, Length: 2, Interval: 3, Serial: 4, Sent: 5, Confirms: true, Challenged: true},
	}
	data := encodeRecord(body)
	if got := hex.EncodeToString(data); got != golden || !proto.Equal(decodeRecord(data), body) {
		t.Errorf("the record is stored as %s, and read back as %v", got, decodeRecord(data))
	}
}
