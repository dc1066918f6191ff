package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"go.etcd.io/raft/v3"
)

const formatVersion = 2

var (
	errDamaged = errors.New("damaged")
	errNewer   = errors.New("a newer format")
)

func damaged(cause any) error { return fmt.Errorf("%w (%v)", errDamaged, cause) }

// identity says whose a data directory is, and in which format. Every format starts it with a CRC-32
// of the rest and a version, so that any release can tell a newer directory from a damaged one.
// Formats 1 and 2 go on with the ID, then the cluster, name and state, each after its length. Numbers
// are little-endian.
type identity struct {
	version       uint32
	id            uint64
	cluster, name string
	state         []byte // only in format 1, which has no log
}

// encode pads the identity with zeros to at least size bytes.
func (r identity) encode(size int) []byte {
	data := binary.LittleEndian.AppendUint32(make([]byte, 4, size), r.version)
	data = binary.LittleEndian.AppendUint64(data, r.id)
	for _, field := range [][]byte{[]byte(r.cluster), []byte(r.name), r.state} {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	data = data[:max(len(data), size)]
	binary.LittleEndian.PutUint32(data, crc32.ChecksumIEEE(data[4:]))
	return data
}

func decodeIdentity(data []byte) (identity, error) {
	const header = 16
	if len(data) < header || binary.LittleEndian.Uint32(data) != crc32.ChecksumIEEE(data[4:]) {
		return identity{}, damaged("its identity fails its checksum")
	}
	version, id := binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint64(data[8:])
	if version > formatVersion {
		return identity{}, fmt.Errorf("%w (%d) than this release reads (%d)", errNewer, version, formatVersion)
	}
	if version == 0 || !usableID(id) {
		return identity{}, damaged("its identity has no version or ID")
	}
	var fields [3][]byte
	rest := data[header:]
	for i := range fields {
		length, width := binary.Uvarint(rest)
		if width <= 0 || length > uint64(len(rest[width:])) {
			return identity{}, damaged("its identity is cut short")
		}
		if rest = rest[width:]; length > 0 {
			fields[i], rest = slices.Clone(rest[:length]), rest[length:]
		}
	}
	return identity{version: version, id: id, cluster: string(fields[0]), name: string(fields[1]), state: fields[2]}, nil
}

func usableID(id uint64) bool { return id != raft.None && !raft.IsLocalMsgTarget(id) }

func newID() uint64 {
	var random [8]byte
	for {
		_, _ = rand.Read(random[:]) // never fails
		if id := binary.LittleEndian.Uint64(random[:]); usableID(id) {
			return id
		}
	}
}
