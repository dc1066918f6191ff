package etcd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caucus/caucus/engine"
)

// layout maps a cluster's records to keys and values.
type layout struct{ cluster string }

func (l layout) prefix() string { return l.key(engine.Default) + "/" }

func (l layout) key(name string) string {
	if name == engine.Default {
		return "/caucus/" + l.cluster
	}
	return l.prefix() + name
}

func (l layout) name(key []byte) string {
	if name, ok := strings.CutPrefix(string(key), l.prefix()); ok {
		return name
	}
	return engine.Default
}

// span is a key, or with options a range of keys.
type span struct {
	key     string
	options []clientv3.OpOption
}

// spans covers a scope. One range over both parts would take in other clusters, such as CLUSTER-2.
func (l layout) spans(scope engine.Scope) []span {
	spans := []span{{key: l.key(engine.Default)}}
	if scope == engine.All {
		spans = append(spans, span{l.prefix(), []clientv3.OpOption{clientv3.WithPrefix()}})
	}
	return spans
}

// version identifies one state of a key. It includes the value, since an etcd that is restored or
// comes back empty uses its revisions a second time.
type version struct {
	revision int64
	value    []byte
}

// A value is this line, a line with the header, and the data. It must not be JSON: the first release
// of Caucus would then read it, take a holder that only confirms for a dead one, and replace it.
const formatLine = "caucus/2\n"

type header struct {
	Holder string        `json:"holder,omitempty"`
	Lease  time.Duration `json:"lease,omitempty"`
}

// firstFormat is the value that the first release of Caucus writes.
type firstFormat struct {
	Cluster string        `json:"cluster"`
	Holder  string        `json:"holder"`
	Length  time.Duration `json:"length"`
	Vacant  bool          `json:"vacant"`
	Token   uint64        `json:"token"`
}

func encode(record engine.Record) []byte {
	line, _ := json.Marshal(header{record.Holder, record.Lease}) // a string and a number cannot fail
	return fmt.Appendf(nil, "%s%s\n%s", formatLine, line, record.Data)
}

func (l layout) decode(name string, revision int64, value []byte) (engine.Record, error) {
	record := engine.Record{
		Name: name, Native: version{revision, value}, State: engine.Suspect,
		Revision: engine.Revision(fmt.Sprintf("%d-%08x", revision, crc32.ChecksumIEEE(value))),
	}
	var first firstFormat
	rest, current := bytes.CutPrefix(value, []byte(formatLine))
	switch {
	case current:
		var h header
		if line, data, whole := bytes.Cut(rest, []byte("\n")); whole && json.Unmarshal(line, &h) == nil {
			record.State, record.Holder, record.Lease, record.Data = engine.Intact, h.Holder, h.Lease, data
		}
	case json.Unmarshal(value, &first) == nil && first.Cluster == l.cluster:
		record.Holder, record.Lease = first.Holder, first.Length
		if !first.Vacant {
			record.State, record.Token = engine.Foreign, first.Token
		}
		if record.State == engine.Foreign && first.Holder != "" && first.Token == 0 {
			record.Token = uint64(revision) // the write that begins a term leaves its token out
		}
	case len(value) > 0:
		return engine.Record{}, fmt.Errorf("the key %s holds something other than this cluster's lease; choose another cluster name, or delete the key", l.key(name))
	}
	return record, nil
}
