package hosted_test

import (
	"testing"

	"github.com/caucus/caucus/internal/testkit/mutation"
)

func TestMutants(t *testing.T) {
	const overlap, fell, ended = "overlap:", "token fell:", "ended:"
	for _, m := range []struct{ rule, test, symptom, file, old, new string }{
		{"a lease leaves room for drift", "Chaos", overlap, "lease.go",
			"sent.Add(election.Usable(length))", "sent.Add(election.Honoured(length) - length/50)"},
		{"a confirmation counts from sending", "LateConfirmationCountsFromSending", overlap, "lease.go",
			"t.credit(sent, ", "t.credit(max(sent, m.now), "},
		{"a write counts from sending", "Chaos", overlap, "single.go",
			"t.credit(clock.Time(lease.Sent), ", "t.credit(s.m.now, "},
		{"a holder that confirms is challenged first", "Chaos", overlap, "lease.go",
			"if o.lease.GetConfirms() && !o.lease.GetChallenged() {", "if false {"},
		{"a renewal restarts the wait", "Chaos", overlap, "lease.go",
			"if proto.Equal(lease, o.lease) {", "if proto.Equal(lease, o.lease) || o.lease != nil && lease.GetKey() == o.lease.Key && !lease.Confirms {"},
		{"the holder's length is waited out", "SuccessorWaitsOutTheHoldersLeaseAndNotItsOwn", overlap, "lease.go",
			"o.since.Add(time.Duration(o.lease.GetLength()))", "o.since.Add(min(time.Duration(o.lease.GetLength()), 11*time.Second))"},
		{"only the holder begins a term", "OldLeaseBeginsNoNewTerm", overlap, "single.go",
			"mayBegin() bool { return s.holds() }", "mayBegin() bool { return true }"},
		{"a lapsed session never renews", "TokensRiseAfterARestoreThatNobodyNotices", fell, "table.go",
			"if t.lease.held() && t.m.now >= t.lease.until {", "if false {"},
		{"a lost record is waited out", "DeletedRecordIsWaitedOut", overlap, "write.go",
			"t.m.due(t.epochAt.Add(time.Duration(was.Quarantine))) && ", ""},
		{"every session must see a rebuilt table", "BlindHolderKeepsARebuiltTableInQuarantine", overlap, "sessions.go",
			"if !s.ended() && (s.State != engine.Intact", "if false && (s.State != engine.Intact"},
		{"an older record is not believed", "OlderRecordIsWaitedOut", overlap, "table.go",
			"if contents := t.follows(); contents != nil {", "if contents, err := decodeTable(t.body.GetTable()); err == nil && t.State == engine.Intact {"},
		{"a new holder's token is fresh", "TokensRiseAfterARestoreThatNobodyNotices", fell, "single.go",
			"\t\tfreshenTokens(d)\n", ""},
		{"another program is waited out", "ChaosWithAnotherProgram", overlap, "foreign.go",
			"cmp.Or(max(t.Lease, 0), t.maxLease)", "t.Lease / 2"},
		{"another program is told who holds", "ChaosWithAnotherProgram", overlap, "write.go",
			"next.Holder = identity(s.Name, s.Key)", ""},
		{"no term ends for a dead successor", "NoTermEndsForADeadFavourite", ended, "plan.go",
			" && t.m.single.successorAlive(d)", ""},
		{"the lease covers the time between renewals", "TermRidesOutAnOutageAtAnyInstant", ended, "timing.go",
			"t.rideOut + interval + minRetry", "t.rideOut + minRetry"},
	} {
		mutation.Mutant{Rule: m.rule, Test: m.test, Symptom: m.symptom, File: m.file, Edits: []string{m.old, m.new}}.Check(t, "-seeds=200", "-failfast")
	}
}
