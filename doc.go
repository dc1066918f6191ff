// Package caucus keeps exactly one leader for each of a service's jobs, among its replicas.
//
// Each replica calls [Start], then [Node.Lead] with the work that only one of them may do. [Node.Election]
// names further elections, and [Node.Shards] spreads the parts of one job evenly. The best placed
// candidate leads. Two terms never overlap, as long as the hosts' clocks run at rates within 2% of each
// other, and each [Term] has a token above all earlier ones, with which a store can refuse the writes of
// a leader that was paused.
//
// By default the elections live in a few members, on Raft, and need a majority of them. Replicas may be
// those members, or clients that join them with no disk or vote. Packages
// [github.com/caucus/caucus/etcd], [github.com/caucus/caucus/kube] and
// [github.com/caucus/caucus/postgres] keep the elections on a server that you already run.
// Package [github.com/caucus/caucus/caucustest] runs a cluster in memory, for your own tests.
package caucus
