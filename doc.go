// Package caucus keeps exactly one leader among a service's replicas.
//
// Each replica calls [Start], then [Node.Lead] with the work that only one of them may do. The
// members measure their round trips and elect the best placed. Two terms never overlap, as long
// as the members' clocks run at rates within 10% of each other, and each [Term] has a token above
// all earlier ones, with which a store can refuse the writes of a leader that was paused.
//
// By default the lease lives in the members themselves, on Raft, and needs a majority of them.
// Packages [github.com/caucus/caucus/etcd] and [github.com/caucus/caucus/kube] keep
// it on a server that you already run.
package caucus
