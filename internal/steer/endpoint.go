package steer

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// callTimeout covers a TLS handshake, a sign-in and a call, to the far side of the world.
const callTimeout = 5 * time.Second

// ErrDenied means that etcd refused the credentials, or what was asked with them.
var ErrDenied = errors.New("check --user or --cert; moving the leader takes the root role")

// endpoint is a connection to one server, which one goroutine uses at a time.
//
// It calls gRPC's stubs and signs in by itself, because the client's own calls wait for a connection
// until their deadline, and then report that instead of the refusal or the bad certificate.
type endpoint struct {
	address        string
	client         *clientv3.Client
	user, password string
	token          string
}

func newEndpoint(config clientv3.Config, address string) (*endpoint, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{address}, TLS: config.TLS, Logger: zap.NewNop()})
	if err != nil {
		return nil, fmt.Errorf("etcd endpoint %q: %w", address, err)
	}
	return &endpoint{address: address, client: client, user: config.Username, password: config.Password}, nil
}

func (e *endpoint) status(ctx context.Context) (response *pb.StatusResponse, err error) {
	err = e.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		return err
	})
	return response, err
}

func (e *endpoint) members(ctx context.Context) (response *pb.MemberListResponse, err error) {
	err = e.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err = pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{})
		return err
	})
	return response, err
}

// moveLeader relies on call's deadline: if the transfer fails, etcd itself would wait for ever.
func (e *endpoint) moveLeader(ctx context.Context, to ID) error {
	return e.call(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: uint64(to)})
		return err
	})
}

func (e *endpoint) call(ctx context.Context, rpc func(context.Context, *grpc.ClientConn) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := e.signedIn(ctx, rpc)
	if cause := rpctypes.Error(err); errors.Is(cause, rpctypes.ErrInvalidAuthToken) || errors.Is(cause, rpctypes.ErrAuthOldRevision) {
		e.token = ""
		err = e.signedIn(ctx, rpc)
	}
	switch cause := rpctypes.Error(err); {
	case err == nil:
		return nil
	case errors.Is(cause, rpctypes.ErrAuthFailed), errors.Is(cause, rpctypes.ErrPermissionDenied),
		errors.Is(cause, rpctypes.ErrUserEmpty), errors.Is(cause, rpctypes.ErrUserNotFound):
		return fmt.Errorf("%s: %w; %w", e.address, cause, ErrDenied)
	case ctx.Err() != nil:
		return fmt.Errorf("%s gave no answer within %v", e.address, callTimeout)
	}
	// Without this, gRPC would leave a restarted member alone for up to two minutes.
	e.client.ActiveConnection().ResetConnectBackoff()
	return fmt.Errorf("%s: %s", e.address, status.Convert(err).Message())
}

func (e *endpoint) signedIn(ctx context.Context, rpc func(context.Context, *grpc.ClientConn) error) error {
	conn := e.client.ActiveConnection()
	if e.user != "" && e.token == "" {
		response, err := pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: e.user, Password: e.password})
		if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
			return err
		}
		e.token = response.GetToken()
	}
	if e.token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, e.token)
	}
	return rpc(ctx, conn)
}
