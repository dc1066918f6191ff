/*
 * Two removals: the voters are {0, 1, 2}, then {0, 1}, then {0}. The first and the last have
 * majorities that share no voter, so a lease and a revocation could miss each other.
 *
 * The rules that can be taken out:
 *   WITHOUT_ASSUMING_AFTER_CHANGE  after a change, a voter reports only its own promises
 *   WITHOUT_READY_MEANING_APPLIED  the next change does not wait for a majority to apply this one
 *   WITHOUT_COUNTING_ONLY_VOTERS   a member that has no vote is counted
 */

#define VERSIONS 3
#define LONGEST  1
#define VOTERS(version) (7 >> (version))

#include "sessions.inc"
