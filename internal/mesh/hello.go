package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/quic-go/quic-go"
)

// MaxCall bounds a guest's request, and the answer to it.
const MaxCall = 4 << 20

// hello is all that each end of a connection says, once both have proved the secret.
type hello struct {
	Cluster string  `json:"cluster"`
	Name    string  `json:"name,omitempty"`    // empty for a guest
	Process uint64  `json:"process,omitempty"` // random, to tell apart processes of one name
	Wants   string  `json:"wants,omitempty"`   // the name that a dialling member expects
	Refusal refusal `json:"refusal,omitempty"`
	Body    []byte  `json:"body,omitempty"` // a guest's request, or the answer
}

type refusal string

const (
	refuseCluster   refusal = "cluster"
	refuseName      refusal = "name"
	refuseStranger  refusal = "stranger"
	refuseDuplicate refusal = "duplicate"
	refuseForNow    refusal = "later"
)

// errLater asks for another attempt, and is no trouble.
var errLater = errors.New("try again")

func writeHello(stream io.WriteCloser, h hello) error {
	if err := json.NewEncoder(stream).Encode(h); err != nil {
		return err
	}
	return stream.Close()
}

func readHello(stream io.Reader) (h hello, err error) {
	const limit = 2 * MaxCall // JSON spells a body out in base64
	err = json.NewDecoder(io.LimitReader(stream, limit)).Decode(&h)
	return h, err
}

// hangUp ends a connection, and so any read or write on it.
func hangUp(conn *quic.Conn) { _ = conn.CloseWithError(0, "") }

// exchange is the dialler's half of a connection to addr.
func exchange(ctx context.Context, conn *quic.Conn, addr string, ours hello) (theirs hello, err error) {
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	stream, err := conn.OpenStream()
	if err == nil {
		err = writeHello(stream, ours)
	}
	if err == nil {
		theirs, err = readHello(stream)
	}
	if err != nil {
		return hello{}, explain(addr, err)
	}
	return theirs, theirs.refusalOf(ours, addr)
}

func (h hello) refusalOf(ours hello, addr string) error {
	switch h.Refusal {
	case "":
		return nil
	case refuseCluster:
		return fmt.Errorf("%s %w, %.80q, not %q; check --cluster and the address", addr, ErrCluster, h.Cluster, ours.Cluster)
	case refuseName:
		return fmt.Errorf("%s %w, %.80q, not %q; give every member the same --peers", addr, ErrName, h.Name, ours.Wants)
	case refuseStranger:
		return fmt.Errorf("%s %w, %s; give every member the same --peers, or use 'caucus member add'", addr, ErrStranger, ours.Name)
	case refuseDuplicate:
		return duplicateError(ours.Name)
	default:
		return errLater
	}
}
