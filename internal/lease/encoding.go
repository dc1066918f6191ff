package lease

import (
	"encoding/binary"
	"encoding/json"

	"google.golang.org/protobuf/proto"
)

// Encoding this package's own types fails only if one is declared wrongly, hence the panics.

func appendFixed(buf []byte, value any) []byte {
	return must(binary.Append(buf, binary.BigEndian, value))
}

func toJSON(value any) []byte { return must(json.Marshal(value)) }

func toProto(value proto.Message) []byte { return must(proto.Marshal(value)) }

func readFixed(data []byte, value any) (rest []byte, err error) {
	size, err := binary.Decode(data, binary.BigEndian, value)
	return data[size:], err
}

func readWhole(data []byte, value any) error {
	_, err := readFixed(data, value)
	return err
}

// must and insist stop the process when an invariant is broken: a member that went on could
// forget a vote or a promise.
func must[T any](value T, err error) T {
	insist(err)
	return value
}

func insist(err error) {
	if err != nil {
		panic("caucus: " + err.Error())
	}
}
