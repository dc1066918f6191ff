package caucus

import "github.com/caucus/caucus/engine"

// Engine keeps the elections on a server that is already running. Get one from
// [github.com/caucus/caucus/etcd.New], [github.com/caucus/caucus/kube.New] or
// [github.com/caucus/caucus/postgres.New]. Several nodes may share one. With an engine, [Start]
// fails if the server cannot be used.
type Engine = engine.Engine
