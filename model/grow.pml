/*
 * Two additions: the voters are {0}, then {0, 1}, then {0, 1, 2}. The first and the last have
 * majorities that share no voter, so a lease and a revocation could miss each other.
 *
 * The rules that can be taken out:
 *   WITHOUT_ONE_VERSION           answers from different versions are counted together
 *   WITHOUT_READY_MEANING_LOGGED  the next change does not wait for revocations to be in the log
 */

#define VERSIONS 3
#define LONGEST  1
#define VOTERS(version) (7 >> (2 - (version)))

#include "sessions.inc"
