package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/caucus/caucus/internal/clock"
)

// callRetries gives a member that is too busy a few seconds.
const callRetries = 10

// Call puts a request to the member at addr, as a holder of the secret, and returns what
// that member's Config.Serve answers. The request is sent at most once.
func Call(ctx context.Context, cluster string, secrets []string, addr string, request []byte) ([]byte, error) {
	conn, err := net.ListenUDP("udp", nil)
	if err != nil {
		return nil, fmt.Errorf("cannot open a UDP socket: %w", err)
	}
	return CallOver(ctx, conn, cluster, secrets, addr, request)
}

// CallOver is Call on a given socket, which it closes.
func CallOver(ctx context.Context, conn net.PacketConn, cluster string, secrets []string, addr string, request []byte) ([]byte, error) {
	defer conn.Close()
	id, err := newIdentity(secrets)
	if err != nil {
		return nil, err
	}
	s := newSocket(conn, id)
	s.startReading(dropPacket)
	defer s.close()
	return s.call(ctx, cmp.Or(cluster, DefaultCluster), addr, request)
}

// Call is the function [Call] on this end's own socket, with its cluster and secrets. It needs Run.
func (e *endpoint) Call(ctx context.Context, addr string, request []byte) ([]byte, error) {
	var s *socket
	err := net.ErrClosed
	e.update(func(clock.Time) {
		if s, err = e.socket, e.troubles[e.name]; err == nil {
			e.workers.Add(1)
		}
	})
	if err != nil {
		return nil, err
	}
	defer e.workers.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.ctx, func() { cancel(net.ErrClosed) })()
	return s.call(ctx, e.cluster, addr, request)
}

func (s *socket) call(ctx context.Context, cluster, addr string, request []byte) ([]byte, error) {
	if len(request) > MaxCall {
		return nil, fmt.Errorf("a request of %d bytes is over the limit of %d", len(request), MaxCall)
	}
	for failures := 0; ; failures++ {
		// A member that is too busy refuses the connection before it reads the request.
		answer, err := s.callOnce(ctx, addr, &hello{Cluster: cluster, Body: request})
		if !errors.Is(err, errBusy) || failures == callRetries || !clock.Sleep(ctx, pauseAfter(failures, nil)) {
			return answer, withCancellation(ctx, err)
		}
	}
}

func (s *socket) callOnce(ctx context.Context, addr string, ours *hello) ([]byte, error) {
	targets, err := s.resolve(ctx, addr)
	if err != nil {
		return nil, err
	}
	conn, err := s.dial(ctx, addr, targets, dialSilence)
	if err != nil {
		return nil, err
	}
	defer hangUp(conn)
	theirs, err := exchange(ctx, conn, addr, ours)
	if err != nil {
		return nil, err
	}
	return theirs.Body, refusalError(ours, theirs, addr)
}

// withCancellation lets a caller see that it was its own context that ended the wait.
func withCancellation(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("%w (%w)", err, context.Cause(ctx))
}
