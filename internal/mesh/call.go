package mesh

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
)

// Call puts a request to the member at addr, as a guest who holds the secret, and returns what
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
	if len(request) > MaxCall {
		return nil, fmt.Errorf("a request of %d bytes is over the limit of %d", len(request), MaxCall)
	}
	id, err := newIdentity(secrets)
	if err != nil {
		return nil, err
	}
	s := newSocket(conn, id)
	var reader sync.WaitGroup
	reader.Go(func() { s.read(func([]byte) {}) })
	defer reader.Wait()
	defer s.close()

	call, err := s.dial(ctx, addr, dialSilence)
	if err != nil {
		return nil, withCancellation(ctx, err)
	}
	defer hangUp(call)
	answer, err := exchange(ctx, call, addr, hello{Cluster: cmp.Or(cluster, DefaultCluster), Body: request})
	return answer.Body, withCancellation(ctx, err)
}

// withCancellation lets a caller see that it was its own context that ended the wait.
func withCancellation(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("%w (%w)", err, context.Cause(ctx))
}
