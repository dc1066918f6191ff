/*
 * A lease on etcd or PostgreSQL that is renewed with no write. The holder asks the server to confirm
 * that the record is still its own unchallenged write. A successor writes a challenge, which a live
 * holder answers, and otherwise takes the record one lease after it saw that challenge. The successor
 * may challenge at any time, so nothing rests on the server's hint of silence.
 *
 * The property: the holder's lease is never valid once the record has been taken.
 *
 * The rules that can be taken out:
 *   WITHOUT_CHALLENGE            a successor waits out any unchanged record, as the first release does
 *   WITHOUT_WAITING_FROM_SIGHT   it counts from when it sent the challenge, not from when it saw it stored
 *   WITHOUT_COMPARING            it takes the record whatever has been written since
 *   WITHOUT_OWN_REVISION         a confirmation accepts any record that is not challenged
 *   WITHOUT_THE_LOG              a confirmation is a plain read, which a server that is cut off may answer
 *   WITHOUT_COUNTING_FROM_SENDING  the holder counts its lease from the answer
 */

#define LEASE  2
#define WRITES 5

#define DOWN(timer) timer = (timer > 0 -> timer - 1 : 0)

mtype = { held, challenged, taken }

mtype record = held
byte revision

/* Each timer counts the ticks that are left. */
byte lease = LEASE /* the holder may act while this is above 0 */
byte offered       /* what the renewal that is under way will give it */
byte waiting       /* the successor's */

active proctype time() {
	do
	:: d_step { DOWN(lease); DOWN(offered); DOWN(waiting); printf("tick\n") }
	od
}

active proctype holder() {
	byte own /* the revision of its last write */
	bool renewed
	do
	:: d_step { offered = LEASE; renewed = false; printf("the holder sends a renewal\n") }
		if
#if defined(WITHOUT_THE_LOG)
		:: renewed = true
#elif defined(WITHOUT_OWN_REVISION)
		:: d_step { record != challenged -> renewed = true; printf("the server confirms\n") }
#else
		:: d_step { revision == own -> renewed = true; printf("the server confirms\n") }
#endif
		:: d_step {
			record == challenged && revision < WRITES -> revision++
			record = held; own = revision; renewed = true; printf("the server stores the holder's answer\n")
		}
		:: skip /* the request is lost */
		fi
		d_step {
#ifdef WITHOUT_COUNTING_FROM_SENDING
			offered = LEASE
#endif
			lease = (renewed && offered > lease -> offered : lease)
			printf("the holder has %d ticks\n", lease)
		}
	od
}

active proctype successor() {
	byte seen /* the revision that it is waiting out */
	do
	:: d_step { record != taken -> waiting = LEASE; seen = revision; printf("the successor sends a challenge\n") }
#ifndef WITHOUT_CHALLENGE
		if
		:: d_step { revision == seen && revision < WRITES -> revision++; record = challenged; seen = revision; printf("the server stores the challenge\n") }
		:: d_step { revision != seen -> seen = WRITES + 1 } /* a conflict */
		fi
#ifndef WITHOUT_WAITING_FROM_SIGHT
		waiting = LEASE
#endif
#endif
		if
#ifndef WITHOUT_COMPARING
		:: d_step { waiting == 0 && revision == seen -> revision++; record = taken; printf("the successor takes the record\n") }
#else
		:: d_step { waiting == 0 -> revision++; record = taken; printf("the successor takes the record\n") }
#endif
		:: revision != seen
		fi
	od
}

active proctype property() {
	d_step { record == taken && lease > 0 -> assert(false) }
}
