package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

const formatVersion = 1

var (
	errDamaged = errors.New("damaged")
	errNewer   = errors.New("a newer format")
)

func damaged(cause any) error { return fmt.Errorf("%w (%v)", errDamaged, cause) }

// record is all that a data directory holds. Every format starts with a CRC-32 of the rest and a
// version, so that any release can tell a newer directory from a damaged one. Format 1 goes on with
// the ID, then the cluster, name and state, each after its length. Numbers are little-endian.
type record struct {
	id            uint64
	cluster, name string
	state         []byte
}

// encode pads the record with zeros to at least size bytes.
func (r record) encode(version uint32, size int) []byte {
	data := binary.LittleEndian.AppendUint32(make([]byte, 4, size), version)
	data = binary.LittleEndian.AppendUint64(data, r.id)
	for _, field := range [][]byte{[]byte(r.cluster), []byte(r.name), r.state} {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	data = data[:max(len(data), size)]
	binary.LittleEndian.PutUint32(data, crc32.ChecksumIEEE(data[4:]))
	return data
}

func decode(data []byte) (record, error) {
	const header = 16
	if len(data) < header || binary.LittleEndian.Uint32(data) != crc32.ChecksumIEEE(data[4:]) {
		return record{}, damaged("its record fails its checksum")
	}
	version, id := binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint64(data[8:])
	if version > formatVersion {
		return record{}, fmt.Errorf("%w (%d) than this release reads (%d)", errNewer, version, formatVersion)
	}
	if version == 0 || id == 0 {
		return record{}, damaged("its record has no version or ID")
	}
	var fields [3][]byte
	rest := data[header:]
	for i := range fields {
		length, width := binary.Uvarint(rest)
		if width <= 0 || length > uint64(len(rest[width:])) {
			return record{}, damaged("its record is cut short")
		}
		if rest = rest[width:]; length > 0 {
			fields[i], rest = slices.Clone(rest[:length]), rest[length:]
		}
	}
	return record{id: id, cluster: string(fields[0]), name: string(fields[1]), state: fields[2]}, nil
}
