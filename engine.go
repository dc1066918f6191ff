package caucus

import "github.com/caucus/caucus/internal/hosted"

// Engine keeps the lease on a server that is already running. Get one from
// [github.com/caucus/caucus/etcd.New] or [github.com/caucus/caucus/kube.New].
// Several nodes may share one. With an engine, [Start] fails if the server cannot be used.
type Engine interface{ hosted.Engine }
