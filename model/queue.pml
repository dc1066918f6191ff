/*
 * One shard's queue, which each session reads from a stale copy.
 *
 * The property: one term at a time, each with a higher token than the last.
 *
 * A claim is named by its token. A session hears of any release or waited-out session at any time, or
 * never. Leases are the matter of lease.pml: here, a session that is waited out has stopped acting.
 *
 * The rules that can be taken out:
 *   WITHOUT_EVERY_EARLIER_CLAIM   only the claim just before must be over
 *   WITHOUT_RELEASE_BY_TOKEN      a release ends every claim of its session
 *   WITHOUT_RELEASE_BEING_FINAL   a session starts a released claim that its copy still shows
 *   WITHOUT_STOPPING_FIRST        a claim is released while its work runs
 *   WITHOUT_REMOVING_ONLY_OVER    the log removes a claim that is not over, to reorder the queue
 */

#define SESSIONS 3
#define CLAIMS   4
/* Session 0 holds the first two claims, so that its work can restart in place. */
#define OWNER(token) (token < 2 -> 0 : token - 1)

#define BIT(token)     (1 << (token))
#define BEFORE(token)  (BIT(token) - 1)
#define CLAIMS_OF(session) (session == 0 -> 3 : BIT(session + 1))

/* Each of these is a set of claims. */
byte queue        /* in the log */
byte copy[CLAIMS] /* the copy by which a claim's owner judges it: any past state that shows it */
byte acting, begun, released, waitedOut

byte nextToken

#ifndef WITHOUT_RELEASE_BY_TOKEN
#define OVER (released | waitedOut)
#else
#define OVER (released | waitedOut | (released & 3 -> 3 : 0))
#endif

#define token _pid
#define MINE  BIT(token)
#define KNOWN copy[token]

#ifndef WITHOUT_EVERY_EARLIER_CLAIM
#define EARLIER (KNOWN & BEFORE(token))
#else
#define EARLIER (KNOWN & MINE >> 1)
#endif

#ifndef WITHOUT_RELEASE_BEING_FINAL
#define FRESH (!((begun | released) & MINE))
#else
#define FRESH (!(begun & MINE))
#endif

#ifndef WITHOUT_STOPPING_FIRST
#define STOPPED (!(acting & MINE))
#else
#define STOPPED true
#endif

#ifndef WITHOUT_REMOVING_ONLY_OVER
#define REMOVABLE (OVER & MINE)
#else
#define REMOVABLE true
#endif

active [CLAIMS] proctype claim() {
	do
	:: d_step { nextToken == token -> queue = queue | MINE; nextToken++; printf("the log appends claim %d\n", token) }
	:: d_step { (queue & MINE) && !KNOWN -> KNOWN = queue & (BEFORE(token) | MINE); printf("its owner learns of claim %d\n", token) }
	:: d_step {
		(KNOWN & MINE) && FRESH && !(waitedOut & MINE) && !(EARLIER & ~OVER) ->
		printf("session %d begins a term on claim %d\n", OWNER(token), token)
		assert(acting == 0 && begun < MINE)
		acting = acting | MINE; begun = begun | MINE
	}
	:: d_step { acting & MINE -> acting = acting & ~MINE; printf("the work on claim %d stops\n", token) }
	:: d_step { (KNOWN & MINE) && STOPPED -> released = released | MINE; printf("claim %d is released\n", token) }
	:: d_step { (queue & MINE) && REMOVABLE -> queue = queue & ~MINE; printf("the log removes claim %d\n", token) }
	od
}

#define me (_pid - CLAIMS)

active [SESSIONS] proctype session() {
	do
	:: d_step {
		waitedOut = waitedOut | CLAIMS_OF(me); acting = acting & ~waitedOut
		printf("session %d is waited out\n", me)
	}
	od
}
