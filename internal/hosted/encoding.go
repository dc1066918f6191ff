package hosted

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/hosted/hostedpb"
)

const (
	// A record's data starts with magic and the number of its format.
	magic  = "caucus"
	format = 2

	maxInflated = 64 << 20
)

var deterministic = proto.MarshalOptions{Deterministic: true}

func encodeRecord(body *hostedpb.Record) []byte {
	data, _ := deterministic.MarshalAppend(append([]byte(magic), format), body) // it has no string that could be invalid
	return data
}

// decodeRecord returns nil for data that this release did not write.
func decodeRecord(data []byte) *hostedpb.Record {
	rest, ok := bytes.CutPrefix(data, append([]byte(magic), format))
	body := &hostedpb.Record{}
	if !ok || proto.Unmarshal(rest, body) != nil || body.Serial == 0 {
		return nil
	}
	return body
}

// fromLaterRelease reports whether a record is in a format that is not known yet, and must be left alone.
func fromLaterRelease(record engine.Record) bool {
	rest, ok := bytes.CutPrefix(record.Data, []byte(magic))
	return record.State == engine.Intact && ok && len(rest) > 0 && rest[0] > format
}

// Making a compressor costs far more than compressing a small table.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return w
}}

var decompressors = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// encodeTable drops the oldest history until the table fits into limit bytes, if that is enough.
func encodeTable(stored *pb.Table, limit int) ([]byte, error) {
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	for {
		plain, err := deterministic.Marshal(stored)
		if err != nil {
			return nil, err
		}
		var packed bytes.Buffer
		w.Reset(&packed)
		_, err = w.Write(plain)
		if err = errors.Join(err, w.Close()); err != nil || packed.Len() <= limit || len(stored.History) == 0 {
			return packed.Bytes(), err
		}
		stored.History = stored.History[len(stored.History)/2+1:]
	}
}

func decodeTable(packed []byte) (*election.Table, error) {
	r := decompressors.Get().(io.Reader)
	defer decompressors.Put(r)
	if err := r.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxInflated))
	if err != nil {
		return nil, err
	}
	stored := &pb.Table{}
	if err := proto.Unmarshal(plain, stored); err != nil {
		return nil, err
	}
	return election.DecodeTable(stored)
}

// mustDecode is for a stored form that comes from a table, and so is consistent.
func mustDecode(stored *pb.Table) *election.Table {
	table, err := election.DecodeTable(stored)
	if err != nil {
		panic(fmt.Sprintf("a table does not decode from its own stored form: %v", err))
	}
	return table
}
