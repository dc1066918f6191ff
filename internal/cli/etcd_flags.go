package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

const (
	etcdDialTimeout = 5 * time.Second
	// etcdKeepAlive is as often as gRPC allows. Only these pings take a silent member out of use.
	etcdKeepAlive = 10 * time.Second
)

// etcdFlags say how to reach etcd, under the names that etcdctl uses.
type etcdFlags struct {
	endpoints []string
	tls       clientv3.SecureConfig
	auth      clientv3.AuthConfig
}

func (f *etcdFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.endpoints, "endpoints", nil, "etcd's client addresses, as `URL,...`")
	flags.StringVar(&f.tls.Cacert, "cacert", "", "verify etcd against the authorities in `FILE`")
	flags.StringVar(&f.tls.Cert, "cert", "", "present the client certificate in `FILE` to etcd")
	flags.StringVar(&f.tls.Key, "key", "", "the `FILE` that holds the key of --cert")
	flags.StringVar(&f.auth.Username, "user", "", "the etcd user, as `NAME[:PASSWORD]`")
	flags.StringVar(&f.auth.Password, "password", "", "the `PASSWORD` of --user or --dsn; CAUCUS_PASSWORD keeps it out of the process list")
}

// config checks the flags and reads the certificates.
func (f *etcdFlags) config() (clientv3.Config, error) {
	tls, auth := f.tls, f.auth
	if auth.Password == "" {
		auth.Username, auth.Password, _ = strings.Cut(auth.Username, ":")
	}
	inClear := func(endpoint string) bool { return strings.HasPrefix(endpoint, "http://") }
	switch {
	case len(f.endpoints) == 0 || slices.Contains(f.endpoints, ""):
		return clientv3.Config{}, usageErrorf("--endpoints is missing or has an empty entry; list etcd's client URLs, such as https://10.0.0.1:2379")
	case strings.Contains(strings.Join(f.endpoints, ","), "@"): // etcd would ignore the login, and messages would show it
		return clientv3.Config{}, usageErrorf("an endpoint has an '@'; give the user as --user, and the password as CAUCUS_PASSWORD")
	case (auth.Username == "") != (auth.Password == ""):
		return clientv3.Config{}, usageErrorf("--user and its password go together; give both, the password best as CAUCUS_PASSWORD")
	case (tls.Cert == "") != (tls.Key == ""):
		return clientv3.Config{}, usageErrorf("--cert and --key go together; give both")
	case (tls.Cert != "" || tls.Cacert != "") && slices.ContainsFunc(f.endpoints, inClear):
		return clientv3.Config{}, usageErrorf("an http:// endpoint would ignore the certificates; write https://")
	}
	tls.InsecureTransport = true // unless there are certificates, or the endpoints say https
	config, err := clientv3.NewClientConfig(&clientv3.ConfigSpec{
		Endpoints: f.endpoints, Secure: &tls, Auth: &auth,
		DialTimeout: etcdDialTimeout, KeepAliveTime: etcdKeepAlive, KeepAliveTimeout: etcdDialTimeout,
	}, zap.NewNop())
	if err != nil {
		return clientv3.Config{}, fmt.Errorf("--cacert, --cert or --key: %w; each takes a PEM file", err)
	}
	config.Logger = zap.NewNop()
	config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(logInWithoutWaiting)}
	return *config, nil
}

// logInWithoutWaiting makes a login fail with the reason why there is no connection, where it
// would otherwise end in a bare time-out.
func logInWithoutWaiting(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method == etcdserverpb.Auth_Authenticate_FullMethodName {
		options = append(options, grpc.WaitForReady(false))
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
