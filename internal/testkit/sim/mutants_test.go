package sim

const (
	overlap = "overlap:"
	token   = "token:"
	deposed = "was told to stop"
	vacant  = "no new leader"
)

func replace(edits ...string) []string { return edits }

var mutants = []mutant{
	// Renewal.
	{"a higher term refuses", "VoterRefusesTheLeaderThatItVotedOut", overlap, "lease/follow.go",
		replace("if r.Term < m.journal.term() {", "if false {")},
	{"a lease counts from sending", "Chaos", overlap, "lease/reign.go",
		replace("a.Round.Add(tenure.Usable(a.Granted))", "now.Add(tenure.Usable(a.Granted))")},
	{"an answer counts for its own round", "RepeatedAnswersExtendNothing", overlap, "lease/reign.go",
		replace("a.Round.Add(tenure.Usable(a.Granted))", "max(a.Round, r.sentAt).Add(tenure.Usable(a.Granted))")},
	{"an answer counts for its own term", "AnswersToAnEarlierRunCountForNothing", vacant, "lease/reign.go",
		replace("a.Term != r.term || ", "")},
	{"only voters count", "LearnerGrantsNoLease", overlap, "lease/reign.go",
		replace("member.Voter && s != nil", "s != nil")},
	{"a lease takes a majority", "Chaos", overlap, "lease/reign.go",
		replace("majority := m.roster.majority()", "majority := max(m.roster.majority()-1, 1)")},
	{"the leader uses nine tenths", "WinnerWaitsOutTheLease", overlap, "lease/reign.go",
		replace("tenure.Usable(a.Granted)", "a.Granted")},

	// Horizon.
	{"an answer moves the horizon", "Chaos", overlap, "lease/follow.go",
		replace("m.promise(c, r.Round, r.Length)", "m.journal.allow(r.Length)")},
	{"a vote that grants moves the horizon", "Chaos", overlap, "lease/voting.go",
		replace("m.promise(c, m.ballot.round, m.ballot.length)", "m.journal.allow(m.ballot.length)")},
	{"the disk bounds a grant", "FullDiskGrantsNoMoreThanARestartHonours", overlap, "lease/journal.go",
		replace("return min(length, j.durable, j.inFlight)", "return length")},
	{"the leader uses what was granted", "FullDiskGrantsNoMoreThanARestartHonours", overlap, "lease/reign.go",
		replace("tenure.Usable(a.Granted)", "tenure.Usable(max(a.Granted, r.pace.Length))")},
	{"a restart assumes a horizon", "RestartedVoterStillGuardsTheLease", overlap, "lease/machine.go",
		replace("m.horizons.assume(now.Add(state.Ceiling))", "")},
	{"the ceiling covers earlier promises", "ShorterLeaseLowersNoEarlierPromise", overlap, "lease/journal.go",
		replace("max(j.wanted, m.horizons.promised.Sub(m.now))", "j.wanted")},
	{"no release clears the assumed horizon", "ReleaseLeavesOtherLeasesGuarded", overlap, "lease/horizon.go",
		replace("h.entry(now, c).released = true", "h.entry(now, c).released, h.unnamed = true, 0")},

	// Waiting out.
	{"votes carry horizons", "Chaos", overlap, "lease/voting.go",
		replace("vote.Horizons = m.horizons.tell(m.now, c)", "")},
	{"the winner's own horizon counts", "Chaos", overlap, "lease/campaign.go",
		replace("c.split = false", "c.split, m.horizons = false, horizons{promised: m.horizons.promised}")},
	{"the winner waits", "Chaos", overlap, "lease/reign.go",
		replace("!m.waitedOut() || ", "")},
	{"the wait allows for drift", "WinnerWaitsOutTheLease", overlap, "lease/horizon.go",
		replace("tenure.Honoured(max(span, 0))", "max(span, 0)")},

	// Handover.
	{"the release waits for the work", "Chaos", overlap, "lease/reign.go",
		replace("if r.taken && !m.seat.Renewing(m.now) {\n\t\tm.stepDown()", "if r.taken && m.seat.Hold().Ending != tenure.NoCause {\n\t\tm.abdicate(r.term, r.cause)")},
	{"renewals go on while the work stops", "SuccessorWaitsForSlowWork", "the work had until", "tenure/seat.go",
		replace("now.Add(s.Grace)", "now")},
	{"a release is final", "Chaos", overlap, "lease/handover.go",
		replace("\t\tm.stepDown()\n", "\t\tif m.reign.taken {\n\t\t\tm.stepDown()\n\t\t}\n")},
	{"a release clears only its own claim", "ReleaseLeavesOtherLeasesGuarded", overlap, "lease/horizon.go",
		replace("h.entry(now, c).released = true", "h.known = nil; h.entry(now, c).released = true")},
	{"only a term on disk is released", "NoTermIsReleasedAndThenWon", deposed, "lease/campaign.go",
		replace("if c.askedAt != 0 {", "if true {")},

	// Token.
	{"one Term for each Raft term", "Chaos", token, "lease/handover.go",
		replace("m.abdicate(m.roster.termOf(token), cause)", "if m.reign != nil {\n\t\t\tm.reign.taken = false\n\t\t}")},
	{"a token holds the founding time", "Chaos", token, "lease/founding.go",
		replace("uint64(m.config.WallClock().UnixMilli())", "1")},
	{"the term is on disk before votes are asked", "NoTermIsWonTwice", token, "lease/consensus.go",
		replace("m.journal.hold(msg)", "m.journal.cleared = append(m.journal.cleared, msg)")},
	{"a vote is on disk before it is sent", "NoVoteIsCastTwice", token, "lease/journal.go",
		replace("j.hold(msg.GetResponses()...)", "j.cleared = append(j.cleared, msg.GetResponses()...)")},

	// Length.
	{"the length follows round trips", "QuarterSecondOutageEndsNoTerm", deposed, "lease/pace.go",
		replace("neededBudget(quorumRTT)+strain", "neededBudget(0)+strain")},
	{"the length grows after a needless loss", "LeaseLengthensAfterANeedlessLossAndComesBack", deposed, "lease/pace.go",
		replace("neededBudget(quorumRTT)+strain", "neededBudget(quorumRTT)")},
	{"the length comes back down", "LeaseLengthensAfterANeedlessLossAndComesBack", "the lease is still", "lease/pace.go",
		replace("strainHalfLife = time.Minute", "strainHalfLife = 1000 * time.Hour")},
	{"a pause is no round trip", "LongPauseLeavesNoLongLease", vacant, "lease/pace.go",
		replace("sample = min(sample, maxRoundTrip)", "")},
	{"a candidate's lease is bounded", "SlowElectionLeavesNoLongLease", vacant, "lease/campaign.go",
		replace("min(allowance*m.quorumRTT(), maxRoundTrip)", "allowance*m.quorumRTT()")},
	{"a round in flight is enough to begin", "CaretakerWithADistantMajorityTakesATerm", vacant, "lease/reign.go",
		replace("return min(afresh, r.lateAt())", "return afresh")},
	{"the work gets notice", "Chaos", "notice:", "lease/machine.go",
		replace("Notice: tenure.Notice(config.Lease)", "Notice: 0")},

	// Raft's traps.
	{"PreVote", "TroubledFollowerDisturbsNothing", deposed, "lease/consensus.go",
		replace("PreVote: true", "PreVote: false")},
	{"CheckQuorum", "TroubledFollowerDisturbsNothing", deposed, "lease/consensus.go",
		replace("CheckQuorum: true", "CheckQuorum: false")},
	{"StepDownOnRemoval", "WinnerThatCommitsItsOwnRemovalStepsDown", "b leads", "lease/consensus.go",
		replace("StepDownOnRemoval: true", "StepDownOnRemoval: false")},
	{"ForgetLeader", "FailoverGoesToTheSuccessorInAboutOneLease", vacant, "lease/voting.go",
		replace("_ = m.raft.ForgetLeader()", "")},
	{"ReportSnapshot", "MemberCatchesUpAfterALostSnapshot", "neither done nor refused", "lease/consensus.go",
		replace("m.raft.ReportSnapshot(msg.GetTo(), raft.SnapshotFinish)", "")},
	{"witnesses campaign", "WitnessWithTheLongestLogWinsAndHandsOver", vacant, "lease/campaign.go",
		replace("!m.parting.leaving &&", "!m.parting.leaving && !m.seat.Profile().Witness &&")},
	{"a winner that may not lead hands over", "WitnessWithTheLongestLogWinsAndHandsOver", vacant, "lease/steer.go",
		replace("(own < 0 || m.journal.allApplied())", "own >= 0 && m.journal.allApplied()")},
	{"a caretaker that sees no majority stands aside", "CaretakerOnOneWayLinksStandsAside", vacant, "lease/steer.go",
		replace("!patient && !m.seat.Profile().Eligible()", "false")},
	{"a candidate that cannot win gives way", "HopelessCandidateGivesWay", vacant, "lease/campaign.go",
		replace("now.Sub(c.askedAt) > longDetour", "false")},
	{"a lapsed leader steps down", "WorkThatNeverStopsIsLeftToRunOut", vacant, "lease/reign.go",
		replace("if r.taken && !m.seat.Renewing(m.now) {", "if false {")},
	{"stepping down rebuilds Raft", "Chaos", "liveness:", "lease/reign.go",
		replace("m.startRaft(m.roster)", "")},
	{"a rival's retry ends a split vote", "SplitVoteIsNotRepeated", "elections", "lease/voting.go",
		replace("c.failing(m.now) && msg.GetTerm() > c.term", "false", "&& c.term == 0", "&& (c.term == 0 || c.split)")},
	{"a loser's voters stand back", "SplitVoteIsNotRepeated", "elections", "lease/follow.go",
		replace("m.standBack()", "")},
	{"a late handover is dropped", "LateHandoverDeposesNobody", deposed, "lease/follow.go",
		replace("!r.Won || r.Term < m.journal.term()", "!r.Won", "r.Term, pb.MsgTimeoutNow", "m.journal.term(), pb.MsgTimeoutNow")},

	// Members and founding.
	{"a wiped disk has a new ID", "WipedVoterElectsNobody", overlap, "lease/machine.go",
		replace("\tm := &Machine{", "\tconfig.ID = hashNames(map[string]string{config.Name: \"\"}) >> 1\n\tm := &Machine{")},
	{"members change only after waiting out", "MembersStayUntilTheOldLeaseIsWaitedOut", overlap, "lease/members.go",
		replace(" && m.waitedOut()", "")},
	// A removal's own check of who is alive would hide this one from the scenario, so that goes too.
	{"members change only after earlier rounds expire", "MembersStayUntilTheirGrantsHaveRunOut", overlap, "lease/members.go",
		replace("m.confirmed(name, next) && ", "", " && m.now >= m.reign.settledAt", "")},
	{"a change keeps the live majority", "RemovalThatLosesTheMajorityIsRefused", "removing the live follower", "lease/members.go",
		replace("case !m.keepsMajority(next):", "case false:", "m.confirmed(name, next) && ", "")},
	{"a removal waits for fresh answers", "RemovalThatLosesTheMajorityIsRefused", "removing the live follower", "lease/members.go",
		replace("m.confirmed(name, next) && ", "")},
	{"only the first name founds", "Chaos", "liveness:", "lease/founding.go",
		replace("if names[0] != m.config.Name {", "if false {")},
	{"founding takes every listed peer", "FoundingWaitsForEveryListedPeer", "two of three", "lease/founding.go",
		replace("len(f.blanks) < len(names)", "len(f.blanks) <= len(names)/2", "Voter: true", "Voter: f.blanks[name] != 0")},
	{"founding takes one list", "FoundingNeedsOneList", "terms", "lease/founding.go",
		replace("if q.List == m.peers.list {", "if true {")},
	{"founding takes fresh answers", "OldAnswersFoundNothing", "does not vote", "lease/founding.go",
		replace("if m.now >= f.expires {", "if f.blanks == nil {")},
}
