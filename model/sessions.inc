/*
 * One session, its voters, and a member that waits it out. lease.pml, grow.pml and shrink.pml
 * include this.
 *
 * The property: the session's lease is never valid once its claims count as over.
 *
 * An overlap takes one round of renewal and one set of revocations, so the model records only those
 * two, and lets them fall anywhere. A voter may act on a message at any time after it was sent, or
 * never, so messages are lost, late and repeated. Time passes in ticks, and a timer counts down to 0.
 *
 * The including file defines how many VERSIONS of the membership there are, the VOTERS of each as a
 * set of bits, and the LONGEST lease in ticks.
 */

#define MEMBERS 3

#define BIT(member) (1 << (member))
#define COUNT(set)  (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1))
#define MAJORITY(set, version) (2 * COUNT(set) > COUNT(VOTERS(version)))

inline atLeast(timer, ticks) { timer = (timer > ticks -> timer : ticks) }
inline countDown(timer)      { timer = (timer > 0 -> timer - 1 : 0) }

/* The committed log. Each kind of entry is kept as its index, or 0 until it is logged. */
byte lastIndex
byte raiseAt    /* the session's greatest lease rises from 1 tick to 2 */
byte revokeAt   /* no voter may promise the session more */
byte endAt      /* its claims are over */
byte reopenAt   /* its ID is given out again, which the design forbids */
byte changeAt[2] /* the members change */

inline append(entry) { lastIndex++; entry = lastIndex }

/* Each member's state. It applies the log at its own pace. */
byte applied[MEMBERS] /* on disk */
bool copy[MEMBERS]    /* on disk: its own revocation of the session, which its log does not yet show */
byte promise[MEMBERS] /* in memory: a timer that covers every lease that it has granted */

/* What the member that runs a process knows. */
#define me          _pid
#define KNOWS(at)   (at > 0 && applied[me] >= at)
#define VERSION     (KNOWS(changeAt[0]) + KNOWS(changeAt[1]))
#define GREATEST    (1 + KNOWS(raiseAt))
#define ENDED       (KNOWS(endAt) && !KNOWS(reopenAt))
#define REVOKED     (KNOWS(revokeAt) && !KNOWS(reopenAt))

/* The round. The session may know any version of the membership, however stale. */
byte length      /* 0 until it is sent */
byte lease       /* a timer, which starts when the round is sent */
byte roundVersion
byte granted     /* the voters that have answered */

/* The revocations that some member has counted. It too may know any version. */
byte waitVersion = VERSIONS /* while nobody is counting */
byte revoked     /* the voters that have reported */
byte wait        /* a timer: the most that was left of their promises */
bool over

/* The members that are ready for the next change of members. */
byte ready

/* The rules. Each WITHOUT_ takes one out. */

#ifndef WITHOUT_COUNTING_ONLY_VOTERS
#define VOTES (VOTERS(VERSION) & BIT(me))
#else
#define VOTES true
#endif

#ifndef WITHOUT_ONE_VERSION
#define COUNTS_IN(version) (version == VERSION)
#else
#define COUNTS_IN(version) (VOTERS(version) & BIT(me))
#endif

#ifndef WITHOUT_REFUSING_AT_ONCE
#define WILLING (VOTES && !REVOKED && !ENDED && !copy[me])
#else
#define WILLING (VOTES && !REVOKED && !ENDED)
#endif

#ifndef WITHOUT_GREATEST_LEASE
#define ALLOWED (length <= GREATEST)
#else
#define ALLOWED true
#endif

inline grant() {
	printf("voter %d grants %d\n", me, length)
	granted = granted | BIT(me)
	atLeast(promise[me], length)
}

/* A voter may revoke at any time. Silence decides only when that is worth doing. */
inline revoke() {
	printf("voter %d revokes\n", me)
	copy[me] = true
}

#define COUNTING (waitVersion < VERSIONS && !MAJORITY(revoked, waitVersion))

inline report() {
	printf("voter %d reports its revocation, with %d left\n", me, promise[me])
	revoked = revoked | BIT(me)
#ifndef WITHOUT_WAITING
	atLeast(wait, promise[me])
#endif
}

inline apply() {
	applied[me]++
	printf("member %d applies entry %d\n", me, applied[me])
	if
	:: applied[me] == revokeAt ->
		copy[me] = false
#ifdef WITHOUT_PROMISE_OUTLIVING_REVOCATION
		promise[me] = 0
#endif
	:: applied[me] == endAt ->
		copy[me] = false
#ifndef WITHOUT_ASSUMING_AFTER_CHANGE
	:: applied[me] == changeAt[0] || applied[me] == changeAt[1] ->
		atLeast(promise[me], GREATEST)
#endif
	:: else
	fi
}

inline restart() {
	printf("member %d restarts\n", me)
#ifndef WITHOUT_ASSUMING_AFTER_RESTART
	promise[me] = GREATEST
#else
	promise[me] = 0
#endif
#ifdef WITHOUT_REVOCATION_ON_DISK
	copy[me] = false
#endif
}

#ifndef WITHOUT_READY_MEANING_APPLIED
#define CURRENT (VERSION == 1)
#else
#define CURRENT true
#endif

#ifndef WITHOUT_READY_MEANING_LOGGED
#define SETTLED (!copy[me])
#else
#define SETTLED true
#endif

active [MEMBERS] proctype member() {
	do
	:: d_step { WILLING && length > 0 && ALLOWED && COUNTS_IN(roundVersion) && !MAJORITY(granted, roundVersion) -> grant() }
	:: d_step { WILLING -> revoke() }
	:: d_step { VOTES && (copy[me] || REVOKED) && COUNTING && COUNTS_IN(waitVersion) -> report() }
	:: d_step { copy[me] && !revokeAt -> append(revokeAt); printf("entry %d revokes\n", lastIndex) }
	:: d_step { applied[me] < lastIndex -> apply() }
	:: d_step { restart() }
	:: d_step {
		changeAt[0] && !changeAt[1] && !MAJORITY(ready, 1) && (VOTERS(1) & BIT(me)) && CURRENT && SETTLED ->
		ready = ready | BIT(me); printf("voter %d is ready for a change\n", me)
	}
#ifdef WITHOUT_PROMISE_NEVER_SHORTENING
	:: d_step { WILLING -> promise[me] = 1; printf("voter %d grants 1 in another round\n", me) }
#endif
#ifdef WITHOUT_APPLIED_INDEX_ON_DISK
	:: d_step { applied[me] > 0 -> applied[me]--; restart(); printf("and is back at entry %d\n", applied[me]) }
#endif
	od
}

active proctype session() {
	atomic {
		select (roundVersion : 0 .. VERSIONS - 1)
		select (length : 1 .. LONGEST)
		lease = length
		printf("the session asks for %d in version %d\n", length, roundVersion)
	}
}

#ifndef WITHOUT_LOGGED_IS_NOT_OVER
#define WAITED_OUT (MAJORITY(revoked, waitVersion) && wait == 0)
#else
#define WAITED_OUT revokeAt
#endif

active proctype waiter() {
	atomic { select (waitVersion : 0 .. VERSIONS - 1) }
	d_step {
		WAITED_OUT -> printf("the claims count as over, in version %d\n", waitVersion)
		over = true; revoked = 0; waitVersion = VERSIONS
	}
}

#if VERSIONS > 1
active proctype membership() {
	d_step { append(changeAt[0]); printf("entry %d starts version 1\n", lastIndex) }
	d_step { MAJORITY(ready, 1) -> append(changeAt[1]); ready = 0; printf("entry %d starts version 2\n", lastIndex) }
}
#endif

/* Once the lease has run out nothing can go wrong, so time stops before its last tick. */
active proctype time() {
	byte i
	do
	:: d_step {
		lease != 1 -> printf("tick\n")
		countDown(lease); countDown(wait)
		for (i : 0 .. MEMBERS - 1) { countDown(promise[i]) }
		i = 0
	}
	od
}

active proctype safety() {
	d_step { over && lease > 0 && MAJORITY(granted, roundVersion) -> printf("the lease is valid\n"); assert(false) }
}
