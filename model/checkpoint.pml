/*
 * Checkpoints, as cron uses them: a term reads the last tick that was saved, saves the next, and runs
 * it once the write is confirmed. Terms read in the order of their tokens, but an earlier term's write
 * may reach the log at any later time, and more than once.
 *
 * The property: no tick runs twice.
 *
 * The rules that can be taken out:
 *   WITHOUT_FENCE            a write applies whatever its token
 *   WITHOUT_FENCING_ON_READ  only a write raises the fence
 *   WITHOUT_READING_THE_LOG  a term reads a member's copy, which may be stale
 *   WITHOUT_APPLYING_ONCE    a repeated write applies again
 */

#define TERMS 3
#define TICKS 2

#define token     _pid
#define BIT(tick) (1 << (tick))

/* The log's state. */
byte fence, value
byte applied[TERMS] /* the set of ticks whose write by this term has applied */

byte sent[TERMS] /* the set of ticks whose write this term has proposed */
byte reader      /* the next term to read */
byte ran         /* the set of ticks that have run */

active [TERMS] proctype term() {
	byte tick
	atomic {
		reader == token -> reader++
#ifndef WITHOUT_READING_THE_LOG
		tick = value
#else
		select (tick : 0 .. value)
#endif
#ifndef WITHOUT_FENCING_ON_READ
		fence = token
#endif
		printf("term %d reads %d\n", token, tick)
	}
	do
	:: d_step { tick < TICKS -> tick++; sent[token] = sent[token] | BIT(tick); printf("term %d proposes %d\n", token, tick) }
		d_step {
			applied[token] & BIT(tick) -> printf("term %d runs tick %d\n", token, tick)
			assert(!(ran & BIT(tick)))
			ran = ran | BIT(tick)
		}
	od
}

#ifndef WITHOUT_FENCE
#define ADMITTED (writer >= fence)
#else
#define ADMITTED true
#endif

#ifndef WITHOUT_APPLYING_ONCE
#define NEW (!(applied[writer] & BIT(tick)))
#else
#define NEW true
#endif

active proctype log() {
	byte writer, tick
	do
	:: atomic {
		select (writer : 0 .. TERMS - 1)
		select (tick : 1 .. TICKS)
		if
		:: (sent[writer] & BIT(tick)) && ADMITTED && NEW ->
			fence = writer; value = tick; applied[writer] = applied[writer] | BIT(tick)
			printf("the log applies term %d's write of %d\n", writer, tick)
		:: else
		fi
		writer = 0; tick = 0
	}
	od
}
