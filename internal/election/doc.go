// Package election is what every engine shares: the table of elections, and one process's terms.
// It does no I/O, starts no goroutine and reads no clock.
//
// A session is one run of a node, from joining until it ends. An election has a name and one or
// more shards. Each shard has a queue of claims, and a claim is a session and a token. A term is
// the time in which a session acts on a claim.
//
// A session may act on a claim while its own lease is valid, once every earlier claim is over. A
// claim is over when its owner has released it, or when its session has ended. A [Table] only
// appends claims, with rising tokens, and removes those that are over. So any copy of a queue is
// safe to act on, however stale, and a [Participant] acts on whichever copies reach it.
//
// An engine's [Backend] adds the rest: it orders the table's commands, renews leases, and proves
// that a silent session has ended.
package election
