package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"google.golang.org/protobuf/proto"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
)

// A log file is a header, which has a page to itself, then one frame for each record, then zeros.
// A frame is a checksum, a length and that many bytes of protobuf. Numbers are little-endian.
const (
	logMagic    = "caucus/2"
	headerSize  = len(logMagic) + 3*8 + 4
	firstFrame  = 4096
	frameHeader = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header tells a torn write from damage. It lies within one sector, so a crash cannot tear it.
type header struct {
	id     uint64
	size   int64 // of the file, which never changes
	synced int64 // the frames before this offset are known to have reached the disk
}

func (h header) encode() []byte {
	data := []byte(logMagic)
	for _, number := range []uint64{h.id, uint64(h.size), uint64(h.synced)} {
		data = binary.LittleEndian.AppendUint64(data, number)
	}
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func decodeHeader(file []byte) (header, error) {
	if len(file) < firstFrame {
		return header{}, damaged(logName + " is cut short")
	}
	number := func(i int) uint64 { return binary.LittleEndian.Uint64(file[len(logMagic)+8*i:]) }
	h := header{id: number(0), size: int64(number(1)), synced: int64(number(2))}
	if string(h.encode()) != string(file[:headerSize]) {
		return header{}, damaged("the header of " + logName + " fails its checksum")
	}
	if int64(len(file)) < h.size {
		return header{}, damaged(fmt.Sprintf("%s is cut short, to %d bytes of %d", logName, len(file), h.size))
	}
	return h, nil
}

// checksum covers a frame's place too, so that a frame that was written elsewhere is not valid here.
func checksum(id uint64, offset int64, frame []byte) uint32 {
	place := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, id), uint64(offset))
	return crc32.Update(crc32.Checksum(place, castagnoli), castagnoli, frame[4:])
}

func encodeFrame(id uint64, offset int64, record *pb.Record) ([]byte, error) {
	frame, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, frameHeader), record)
	if err != nil {
		return nil, err
	}
	if len(frame) > math.MaxInt32/2 {
		return nil, fmt.Errorf("a record of %d bytes is too large", len(frame))
	}
	// The length counts the frame's header, so that zeros are never a frame.
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(frame)))
	binary.LittleEndian.PutUint32(frame, checksum(id, offset, frame))
	return frame, nil
}

// frameAt returns nil unless a whole frame starts at offset.
func frameAt(file []byte, id uint64, offset int64) []byte {
	rest := file[offset:]
	if len(rest) < frameHeader {
		return nil
	}
	length := uint64(binary.LittleEndian.Uint32(rest[4:]))
	if length < frameHeader || length > uint64(len(rest)) || binary.LittleEndian.Uint32(rest) != checksum(id, offset, rest[:length]) {
		return nil
	}
	return rest[:length]
}

// decodeLog folds a file's records. It drops a last frame that is torn, unless that had been synced.
func decodeLog(file []byte) (header, *pb.Record, error) {
	h, err := decodeHeader(file)
	if err != nil {
		return header{}, nil, err
	}
	sum, offset := new(pb.Record), int64(firstFrame)
	for frame := frameAt(file, h.id, offset); frame != nil; frame = frameAt(file, h.id, offset) {
		var record pb.Record
		if err := proto.Unmarshal(frame[frameHeader:], &record); err != nil {
			return header{}, nil, damaged(fmt.Sprintf("the record at byte %d of %s cannot be read", offset, logName))
		}
		Fold(sum, &record)
		offset += int64(len(frame))
	}
	if offset < h.synced {
		return header{}, nil, damaged(fmt.Sprintf("the record at byte %d of %s fails its checksum", offset, logName))
	}
	return h, sum, nil
}
