package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/quic-go/quic-go"
	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/mesh/meshpb"
)

// MaxCall bounds a call's request, and the answer to it.
const MaxCall = 4 << 20

// maxHello has room for the names beside a call's body.
const maxHello = MaxCall + 1024

type (
	hello   = meshpb.Hello
	refusal = meshpb.Refusal
)

// errLater asks for another attempt, and is no trouble.
var errLater = errors.New("try again")

// errBusy is errLater from a member that has too many handshakes under way.
var errBusy = fmt.Errorf("is too busy; %w", errLater)

// writeHello sends one message, whose end is the end of the stream.
func writeHello(stream io.WriteCloser, h *hello) error {
	encoded, err := proto.Marshal(h)
	if err == nil {
		_, err = stream.Write(encoded)
	}
	if err != nil {
		return err
	}
	return stream.Close()
}

func readHello(stream io.Reader) (*hello, error) {
	encoded, err := io.ReadAll(io.LimitReader(stream, maxHello+1))
	if err != nil {
		return nil, err
	}
	if len(encoded) > maxHello {
		return nil, errTooLong
	}
	h := &hello{}
	if err := proto.Unmarshal(encoded, h); err != nil {
		return nil, err
	}
	if h.Name == "" {
		return h, nil
	}
	return h, CheckName(strings.TrimPrefix(h.Name, clientPrefix))
}

var errTooLong = fmt.Errorf("sent more than the limit of %d bytes", MaxCall)

// hangUp ends a connection, and so any read or write on it.
func hangUp(conn *quic.Conn) { _ = conn.CloseWithError(0, "") }

// exchange is the dialler's half of a connection to addr.
func exchange(ctx context.Context, conn *quic.Conn, addr string, ours *hello) (theirs *hello, err error) {
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	stream, err := conn.OpenStream()
	if err == nil {
		err = writeHello(stream, ours)
	}
	if err == nil {
		theirs, err = readHello(stream)
	}
	if err != nil {
		return nil, explain(addr, err)
	}
	return theirs, nil
}

// refusalError says why the member at addr refused, or is nil if it did not.
func refusalError(ours, theirs *hello, addr string) error {
	switch theirs.Refusal {
	case meshpb.Refusal_NONE:
		return nil
	case meshpb.Refusal_OTHER_CLUSTER:
		return fmt.Errorf("%s %w, %.80q, not %q; check --cluster and the address", addr, ErrCluster, theirs.Cluster, ours.Cluster)
	case meshpb.Refusal_OTHER_NAME:
		return fmt.Errorf("%s %w, %.80q, not %q; give every member the same --peers", addr, ErrName, theirs.Name, ours.Wants)
	case meshpb.Refusal_STRANGER:
		return fmt.Errorf("%s %w, %s; give every member the same --peers, or use 'caucus member add'", addr, ErrStranger, ours.Name)
	case meshpb.Refusal_DUPLICATE:
		return duplicateError(ours.Name)
	case meshpb.Refusal_TOO_MANY_CLIENTS:
		return fmt.Errorf("%s %w, %d; stop some, or start a second cluster", addr, ErrFull, MaxClients)
	default:
		return errLater
	}
}
