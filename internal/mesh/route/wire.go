package route

import (
	"encoding/binary"
	"hash/fnv"
)

// Limits on what a router carries. Exceeding MaxPayload or MaxNote is a bug in the caller, and panics.
const (
	// MaxPacket leaves room for a seal within 1,200 bytes, which every usable path carries.
	MaxPacket  = 1168
	MaxPayload = 64 << 10
	// MaxNote is what a packet has left beside the row of a cluster of MaxNodes.
	MaxNote = 352
)

// Every packet starts with a header, and so serves as a probe:
//
//	kind and flags (1) | stamp (4) | echo (4) | digest of the sender's rows (4)
//
// The kind tells what follows.
const (
	kindProbe   = iota // nothing
	kindRow            // a row
	kindSummary        // the edition of each row held, which asks for any others
	kindMessage        // an envelope and a fragment

	kindMask      = 0x0f
	flagHearsYou  = 0x10 // the link works towards the sender, and the echo is valid
	flagMeasuring = 0x20 // the sender has no figure for the link yet
)

// Foreign and the bytes above it begin no packet of this package, so the layer below may use them.
const Foreign = 0x80

type header struct {
	kind, flags         byte
	stamp, echo, digest uint32
}

func (h header) append(b []byte) []byte {
	b = append(b, h.kind|h.flags)
	b = binary.LittleEndian.AppendUint32(b, h.stamp)
	b = binary.LittleEndian.AppendUint32(b, h.echo)
	return binary.LittleEndian.AppendUint32(b, h.digest)
}

func (d *decoder) header() header {
	first := d.byte()
	return header{first & kindMask, first &^ kindMask, d.uint32(), d.uint32(), d.uint32()}
}

// nodeID stands for a name on the wire. Unlike a position, it means the same to nodes whose lists differ.
type nodeID uint64

// everyone addresses a broadcast.
const everyone nodeID = 0

func idOf(name string) nodeID {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // never fails
	return nodeID(hash.Sum64())
}

func (id nodeID) append(b []byte) []byte { return binary.LittleEndian.AppendUint64(b, uint64(id)) }

// life tells one process from the earlier and later ones of the same name. Lives have no order.
type life uint32

func (l life) append(b []byte) []byte { return binary.LittleEndian.AppendUint32(b, uint32(l)) }

// decoder reads fields off the front of a packet. Past the end it gives zeros, and sets failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) bytes(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	field := d.rest[:n:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) byte() byte {
	if field := d.bytes(1); field != nil {
		return field[0]
	}
	return 0
}

func (d *decoder) uint32() uint32 {
	if field := d.bytes(4); field != nil {
		return binary.LittleEndian.Uint32(field)
	}
	return 0
}

func (d *decoder) id() nodeID {
	if field := d.bytes(8); field != nil {
		return nodeID(binary.LittleEndian.Uint64(field))
	}
	return 0
}

func (d *decoder) life() life { return life(d.uint32()) }

func (d *decoder) uvarint() uint64 {
	value, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.rest, d.failed = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return value
}

// mix scatters the bits of x. It is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
