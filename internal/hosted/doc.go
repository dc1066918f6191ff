// Package hosted runs elections on the records of an [engine.Store]. [Machine] is the protocol, with no
// I/O and no clock of its own, and [Open] drives one against a server. The words session, claim and
// term are those of package election.
//
// There are three kinds of record, and each changes only by compare-and-swap.
//
//   - The default record holds an [election.Table] with just the default election, and the lease of
//     its holder. The other candidates have no lease, so anyone may end their sessions at any time.
//   - The table record holds a Table with every other election.
//   - A session record holds the lease of one session of that table.
//
// There is no log. A process applies its own commands to the table that it last saw, and swaps the
// result in. Safety rests on four rules.
//
// A lease runs for 0.98 of its length from when a renewal was sent. A renewal is a write, or on an
// [engine.Confirmer] a confirmation that the holder's record is unchallenged.
//
// Another process ends a session once it has itself seen the same renewal for the whole length, and
// only by a swap on the record that still shows it. If the holder renews by confirming, that wait
// starts when a challenge is seen in the record.
//
// A session whose lease has run out never renews it. The process joins again as a new session.
//
// A table that is missing, suspect or older than one seen before is rebuilt, in a new epoch and under
// quarantine. Terms that are running go on. None begins until every holder of an earlier epoch
// has either seen the new one or been waited out.
package hosted
