// Package builtin is the engine that needs no server. This package gives its state machines a real
// clock, mesh and disk; docs/promises.md has the argument, and model/ checks it.
//
// A member has a disk and a vote, and a client has neither. Each run of either is a session. The
// engine keeps three things apart, so that a failover waits for as little as possible:
//
//   - The log (raftlog) orders members, sessions, queues and checkpoints. A failover waits for it only
//     if the queue is empty.
//   - Each session holds one lease for all its terms. It renews that (session) straight with a
//     majority of the voters (voter), with no disk and no leader involved.
//   - The scheduler, which the log's leader runs, decides who should be in which queue. Safety never
//     rests on it.
//
// Package node puts them together, with member for the parts that only a member has. Package feed
// carries queues to the sessions, and membership founds the cluster and changes its members.
package builtin
