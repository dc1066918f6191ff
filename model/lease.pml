/*
 * Renewal, revocation and restart, among three voters that never change.
 *
 * The rules that can be taken out:
 *   WITHOUT_REFUSING_AT_ONCE              a voter that has revoked grants until the log revokes
 *   WITHOUT_REVOCATION_ON_DISK            a restart forgets a revocation
 *   WITHOUT_WAITING                       nobody waits for what is left of the promises
 *   WITHOUT_PROMISE_OUTLIVING_REVOCATION  the log's revocation clears a promise
 *   WITHOUT_PROMISE_NEVER_SHORTENING      a shorter round replaces a longer promise
 *   WITHOUT_GREATEST_LEASE                a voter grants more than its log allows
 *   WITHOUT_ASSUMING_AFTER_RESTART        a restarted voter takes itself to have promised nothing
 *   WITHOUT_APPLIED_INDEX_ON_DISK         a restarted voter answers from an earlier state
 *   WITHOUT_LOGGED_IS_NOT_OVER            the claims are over as soon as the log revokes
 *   WITHOUT_ENDING_FOR_GOOD               an ended session can be opened again
 */

#define VERSIONS 1
#define LONGEST  2
#define VOTERS(version) 7

#include "sessions.inc"

active proctype log() {
	do
	:: d_step { !raiseAt -> append(raiseAt); printf("entry %d raises the greatest lease\n", lastIndex) }
	:: d_step { over && !endAt -> append(endAt); printf("entry %d ends the session\n", lastIndex) }
#ifdef WITHOUT_ENDING_FOR_GOOD
	:: d_step { endAt && !reopenAt -> append(reopenAt); printf("entry %d opens it again\n", lastIndex) }
#endif
	od
}
