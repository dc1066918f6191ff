package etcd

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
)

// A call that has had no answer for this long makes the client reconnect. The time doubles while
// that does not help, so that a slow handshake can finish.
const (
	leastPatience    = 750 * time.Millisecond
	greatestPatience = 3 * time.Second
)

// nowhere is the path of a socket that cannot exist.
const nowhere = os.DevNull + "/reconnecting"

// changingClient is held to change a client, which several stores may share.
var changingClient sync.Mutex

// link keeps a client connected. On its own, a client uses a silent connection until TCP gives up.
type link struct {
	client *clientv3.Client

	mu          sync.Mutex
	patience    time.Duration
	reconnected chan struct{} // closed and replaced at each reconnection
}

func newLink(client *clientv3.Client) *link {
	return &link{client: client, patience: leastPatience, reconnected: make(chan struct{})}
}

// nextReconnection returns a channel that is closed when the present connections are given up.
func (l *link) nextReconnection() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reconnected
}

func (l *link) endpoints() []string {
	changingClient.Lock()
	defer changingClient.Unlock()
	return l.client.Endpoints()
}

// call runs a request, and reconnects if the answer is late. The request carries on meanwhile.
func (l *link) call(ctx context.Context, request func() error) error {
	l.mu.Lock()
	patience, reconnected := l.patience, l.reconnected
	l.mu.Unlock()
	late := time.AfterFunc(patience, func() { l.reconnect(reconnected) })
	defer late.Stop()

	began := time.Now()
	err := l.checkConnection(ctx)
	if err == nil {
		err = request()
	}
	if err == nil {
		l.mu.Lock()
		l.patience = min(max(2*time.Since(began), leastPatience), greatestPatience)
		l.mu.Unlock()
	}
	return err
}

// checkConnection says why no endpoint is connected, where the client would wait in silence.
func (l *link) checkConnection(ctx context.Context) error {
	conn := l.client.ActiveConnection()
	if conn == nil || conn.GetState() == connectivity.Ready {
		return nil
	}
	// The backoff grows to two minutes in an outage. gRPC resets it by walking a map of connections
	// with no lock, so a reconnection at that moment would crash the program.
	changingClient.Lock()
	conn.ResetConnectBackoff()
	changingClient.Unlock()
	// gRPC reports the last failure until a new attempt succeeds, so give that a moment.
	moment, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	conn.WaitForStateChange(moment, connectivity.TransientFailure)
	_, err := etcdserverpb.NewClusterClient(conn).MemberList(ctx, &etcdserverpb.MemberListRequest{}, grpc.WaitForReady(false))
	// A failure to reach nowhere only shows that a reconnection is under way.
	if failure := status.Convert(err); failure.Code() == codes.Unavailable && !strings.Contains(failure.Message(), nowhere) {
		return fmt.Errorf("%s; check the endpoints, their scheme and the certificates", failure.Message())
	}
	return nil
}

// reconnect gives later calls new connections, unless that has been done since the late call began.
// Calls and streams that are under way keep their old ones.
func (l *link) reconnect(reconnected chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reconnected != reconnected || l.client.ActiveConnection() == nil || l.client.Ctx().Err() != nil {
		return
	}
	l.reconnected = make(chan struct{})
	defer close(reconnected)
	l.patience = min(2*l.patience, greatestPatience)

	// The only way to make gRPC drop a connection is to take its address away. The list is never left
	// empty, since other users of the client may index it.
	changingClient.Lock()
	defer changingClient.Unlock()
	endpoints := l.client.Endpoints()
	l.client.SetEndpoints("unix://" + nowhere)
	l.client.SetEndpoints(endpoints...)
}

// repairLogin makes a client able to replace an expired login on every release of etcd.
//
// The client sends its expired token along with the new login. Older servers, such as 3.4.23, refuse
// that login for the token's sake, and the client answers by logging in again, without end.
func repairLogin(client *clientv3.Client) {
	changingClient.Lock()
	defer changingClient.Unlock()
	if _, repaired := client.Auth.(freshLogin); !repaired && client.Username != "" {
		client.Auth = freshLogin{client.Auth}
	}
}

type freshLogin struct{ clientv3.Auth }

type loggingIn struct{}

// Authenticate spots a login that was caused by the refusal of another. Its answer to that one is
// the only one that makes the client forget its token, after which the client repeats the first.
func (f freshLogin) Authenticate(ctx context.Context, name, password string) (*clientv3.AuthenticateResponse, error) {
	if ctx.Value(loggingIn{}) != nil {
		return nil, rpctypes.ErrAuthNotEnabled
	}
	return f.Auth.Authenticate(context.WithValue(ctx, loggingIn{}, true), name, password)
}
