package route

import (
	"encoding/binary"
	"slices"
	"time"
)

// maxOutlived bounds the earlier lives that a row names.
const maxOutlived = 4

// edition tells a node's rows apart. Number 0 stands for no row.
type edition struct {
	life   life
	number uint64
}

func appendEdition(b []byte, author nodeID, e edition) []byte {
	return binary.AppendUvarint(e.life.append(author.append(b)), e.number)
}

func (d *decoder) edition() edition { return edition{d.life(), d.uvarint()} }

// row is what a node tells the cluster about itself:
//
//	author | edition | count, outlived lives | length, note | for each working link: peer, microseconds
type row struct {
	edition
	outlived []life
	note     []byte
	rtt      []time.Duration // by position in this router's list
	encoded  []byte          // kept whole, as it may name nodes that this router does not list
}

// replaces reports whether w is known to be later than held. A restarted node has no counter or
// clock to prove that with, so it names the lives that it has outlived. No old row can name a
// life that had not begun, so an old row never replaces a new one.
func (w *row) replaces(held *row) bool {
	if w.life == held.life {
		return w.number > held.number
	}
	return held.number == 0 || slices.Contains(w.outlived, held.life)
}

func (r *Router) encodeRow(w *row) []byte {
	b := make([]byte, 0, 48+len(w.note)+12*len(r.peers))
	b = appendEdition(b, r.self.id, w.edition)
	b = append(b, byte(len(w.outlived)))
	for _, earlier := range w.outlived {
		b = earlier.append(b)
	}
	b = append(binary.AppendUvarint(b, uint64(len(w.note))), w.note...)
	for i, rtt := range w.rtt {
		if rtt > 0 {
			b = binary.AppendUvarint(r.nodes[i].id.append(b), uint64(rtt.Microseconds()))
		}
	}
	return b
}

// decodeRow returns a row that shares memory with encoded.
func (r *Router) decodeRow(encoded []byte) (w row, ok bool) {
	d := decoder{rest: encoded}
	author := d.id()
	w = row{edition: d.edition(), rtt: make([]time.Duration, len(r.nodes)), encoded: encoded}
	for range min(d.byte(), maxOutlived) {
		w.outlived = append(w.outlived, d.life())
	}
	if size := d.uvarint(); size > 0 {
		w.note = d.bytes(size)
	}
	for len(d.rest) > 0 {
		peer, micros := r.nodeWithID(d.id()), min(d.uvarint(), uint64(maxRTT.Microseconds()))
		if peer != nil && peer.id != author {
			w.rtt[peer.index] = time.Duration(micros) * time.Microsecond
		}
	}
	return w, !d.failed && w.number > 0
}
