package simulator

const (
	overlap    = "overlap:"
	token      = "token:"
	checkpoint = "checkpoint:"
	deposed    = "was told to stop"
	vacant     = "no new leader"
	// A claim that acts out of its turn breaks both promises, and the seed decides which shows first.
	outOfTurn = overlap + "|" + token
)

func replace(edits ...string) []string { return edits }

var mutants = []mutant{
	// Queues and acting.
	{"only the first claim acts", "Chaos", overlap, "election/acting.go",
		replace("case i > 0 || term != nil", "case i > 1 || term != nil", "Token: q.claims[0].Token", "Token: q.claims[slices.IndexFunc(q.claims, func(c ownedClaim) bool { return c.Session == p.session })].Token")},
	{"a released claim never comes back", "Chaos", outOfTurn, "election/replica.go",
		replace("case claim.Token <= q.lastToken:", "case false:")},
	{"a withdrawn claim never comes back", "WithdrawnClaimsStayDead", overlap, "election/acting.go",
		replace(" || claim.Token <= e.floor", "")},
	{"a release names one claim", "Chaos", outOfTurn, "election/queue.go",
		replace("shard.Queue = slices.Delete(shard.Queue, i, i+1)", "shard.Queue = slices.Delete(shard.Queue, 0, i+1)")},
	{"the release waits for the work", "ReleaseWaitsForTheWork", "cut short", "election/acting.go",
		replace("now.Add(p.grace)", "now")},
	{"the grace ends", "WorkThatNeverStopsIsLeftToRunOut", vacant, "election/acting.go",
		replace("case now >= term.renewUntil || term.frozen():", "case term.frozen():", "p.stoppingDue = min(p.stoppingDue, term.renewUntil)\n\t\t}", "\n\t\t}")},
	{"an overdue term is never revived", "Chaos", overlap, "election/acting.go",
		replace("\tterm.freeze(now)\n\tterm.released = true", "\tterm.released = true")},
	{"the work gets notice", "SilenceCostsOneLease", "late notice", "election/acting.go",
		replace("p.running > 0 && deadline.Sub(now) <= p.lease.StopTime", "p.running > 0 && deadline.Sub(now) <= p.lease.StopTime/2")},
	{"a session ends only after its work", "LeavingUnderRunningWorkEndsNothing", overlap, "builtin/session/session.go",
		replace("case r.participant.Acting() || r.open == nil:", "case r.open == nil:")},
	{"a revoked session says so only after its work", "RevokedHolderStopsBeforeItSaysSo", overlap, "builtin/session/session.go",
		replace("r.ending = reason\n", "r.ending = reason\n\t\tr.sayEnded()\n")},
	{"tokens follow the wall clock", "Chaos", token, "election/queue.go",
		replace("return max(last+1, uint64(stamp))", "return last + 1")},
	{"tokens rise when the wall clock does not", "Chaos", token, "election/queue.go",
		replace("return max(last+1, uint64(stamp))", "return uint64(stamp)")},

	// Renewal.
	{"a lease counts from sending", "LeaseCountsFromSending", overlap, "builtin/session/renewal.go",
		replace("count(&r.promises, grant)", "count(&r.promises, &wire.Grant{Sent: int64(now), Length: grant.Length, Electorate: grant.Electorate})")},
	{"a standby needs a majority too", "StalledLeaderThatIsCutOffLosesItsTerm", overlap, "builtin/session/standby.go",
		replace("ok && l.lease.Prolong(deadline)", "l.lease.Prolong(now.Add(l.pace.length)) || ok && deadline < 0")},
	{"a lease allows for drift", "SuccessorWaitsOutTheLease", overlap, "builtin/session/renewal.go",
		replace("election.Usable(time.Duration(grant.Length))", "time.Duration(grant.Length) + 0*election.Usable(0)")},
	{"a lease takes a majority", "OneVoterGrantsNoLease", overlap, "builtin/quorum/quorum.go",
		replace("count > candidate.voters/2", "count >= candidate.voters/2")},
	{"a majority is of one version", "AnswersOfTwoVersionsDoNotAddUp", overlap, "builtin/quorum/quorum.go",
		replace("a.version == candidate.version && ", "")},
	{"only voters answer", "LearnerGrantsNoLease", overlap, "builtin/builtinpb/membership.go",
		replace("if !m.WithID(id).GetVoter() {", "if m.WithID(id) == nil {")},
	{"a voter remembers its promise", "SuccessorWaitsOutTheLease", overlap, "builtin/voter/voter.go",
		replace("p.until = max(p.until, now.Add(length))", "")},
	{"a promise never shortens", "PromiseNeverShortens", overlap, "builtin/voter/voter.go",
		replace("p.expiry = max(p.expiry, clock.Time(round.Sent).Add(election.Usable(length)))", "p.expiry = clock.Time(round.Sent).Add(election.Usable(length))")},
	{"a voter grants at most the logged length", "VoterPromisesNoMoreThanARestartAssumes", overlap, "builtin/voter/voter.go",
		replace("min(time.Duration(round.Length), s.MaxLease)", "time.Duration(round.Length)")},

	// Restart.
	{"a restart assumes a promise", "RestartedVoterAssumesItsPromise", overlap, "builtin/voter/voter.go",
		replace("v.Applied(now, nil)\n\tv.assumePromises(now)", "v.Applied(now, nil)\n\tfor _, p := range v.promises {\n\t\tp.assumed = 0\n\t}")},
	{"a voter answers from synced state", "VoterForgetsNoLongerLease", overlap, "builtin/raftlog/log.go",
		replace("if batch.binding > l.synced.GetCommit() {", "if false {")},

	// Revocation.
	{"a revoker promises no more", "RevokerPromisesNoMore", overlap, "builtin/voter/voter.go",
		replace("case v.revoked(s):", "case s.Revoked:")},
	{"a revocation survives a restart", "RevocationSurvivesARestart", overlap, "builtin/member/member.go",
		replace("voter.New(config.ID, stored.Revoked,", "voter.New(config.ID, nil,")},
	{"a revocation is told once it is on disk", "RevocationIsToldOnlyOnceOnDisk", overlap, "builtin/voter/voter.go",
		replace("v.copies[s.ID] = false", "v.copies[s.ID], v.scanAt = true, 0")},
	{"a revocation survives compaction", "RevocationSurvivesCompaction", overlap, "builtin/raftlog/writer.go",
		replace("whole.Revoked = append(whole.Revoked, uint64(id))", "_ = id")},
	{"promises are waited out", "SuccessorWaitsOutTheLease", overlap, "builtin/voter/waiter.go",
		replace("case ok && now >= at:", "case ok:", "w.dueAt = min(w.dueAt, at)\n\t\t}\n\t}\n}", "w.dueAt = min(w.dueAt, at, now)\n\t\t}\n\t}\n}")},
	{"the holder's clock may be slow", "SuccessorAllowsForTheHoldersSlowClock", overlap, "builtin/voter/waiter.go",
		replace("election.Honoured(max(0, clock.Time(revocation.Expiry).Sub(p.sent)))", "max(0, clock.Time(revocation.Expiry).Sub(p.sent))")},
	{"the shortcut keeps the assumed promise", "RestartedVoterAssumesItsPromise", overlap, "builtin/voter/waiter.go",
		replace("max(expired, now.Add(time.Duration(revocation.Assumed)))", "expired")},
	{"logged is not over", "LoggedRevocationIsStillWaitedOut", overlap, "election/apply.go",
		replace("s.Revoked = true", "s.Revoked = true\n\t\t\tt.Expel(s.ID, nil)")},

	// Members.
	{"a change of members renews the assumed promise", "ChangeOfMembersRenewsTheAssumedPromise", overlap, "builtin/voter/voter.go",
		replace("membership.ElectorateOf(v.id)\n\t\tv.assumePromises(now)", "membership.ElectorateOf(v.id)")},
	{"members change once revocations are logged", "MembersStayUntilTheirRevocationsAreLogged", overlap, "builtin/membership/changer.go",
		replace("if progress.Settled {", "if true {")},
	{"a removal keeps the live majority", "RemovalThatLosesTheMajorityIsRefused", "majority lost", "builtin/membership/changer.go",
		replace("!next.HasMajority(c.live(now)) {\n\t\tif ripe", "false {\n\t\tif ripe", " || !next.HasMajority(c.answeredSince(c.removingSince))", "", "return nil, c.known(current), nil", "return nil, true, nil")},
	{"founding takes one list", "FoundingNeedsOneList", "wrong founding", "builtin/membership/founder.go",
		replace("if !slices.Equal(question.Names, f.names) {", "if false {")},
	{"founding takes every listed peer", "FoundingWaitsForEveryListedPeer", "wrong founding", "builtin/membership/founder.go",
		replace("len(f.blanks) < len(f.names) ||", "len(f.blanks) <= len(f.names)/2 ||", "Id: f.blanks[name].Id, Voter: true", "Id: f.blanks[name].GetId(), Voter: f.blanks[name] != nil")},
	{"founding takes fresh answers", "OldAnswersFoundNothing", "second cluster", "builtin/membership/founder.go",
		replace("blank.Nonce == f.nonce", "blank.Nonce != 0")},
	{"founding listens first", "WipedFoundersListenForTheLiveCluster", "second cluster", "builtin/membership/founder.go",
		replace("now.Add(config.Listen)", "now")},
	{"founding waits for a term that still runs", "FoundingWaitsForAClientThatStillLeads", overlap, "builtin/node/cluster.go",
		replace("n.founder != nil && kind.Renew.GetActing()", "false")},
	{"a short list needs leave to found", "ShortListFoundsOnlyAfterInit", "wrong founding", "builtin/membership/founder.go",
		replace("minUnattended = 3", "minUnattended = 1")},

	// Checkpoints.
	{"a read raises the fence", "LateWriteIsFenced", checkpoint, "election/checkpoint.go",
		replace("|| op.Token < shard.Checkpoint.GetFence()", "")},
	{"an operation applies once", "RepeatedProposalTakesNothingBack", checkpoint, "election/apply.go",
		replace("if s != nil && batch.FirstSerial+uint64(i) == s.Serial+1 {\n\t\t\ts.Serial++", "if s != nil && batch.FirstSerial+uint64(i) <= s.Serial+1 {\n\t\t\ts.Serial = max(s.Serial, batch.FirstSerial+uint64(i))")},

	// Steadiness, and a leader at all.
	{"the lease follows the round trip", "TermRidesOutAnOutageOrAPause", "rides out", "builtin/session/pace.go",
		replace("p.retry + quorumRTT + slack + margin", "p.retry + slack + margin")},
	{"voters repeat their answers", "TermRidesOutLostAnswers", deposed, "builtin/voter/silence.go",
		replace("if round.Acting && grant.Length > 0 {", "if false {")},
	{"late rounds take every path", "PartialCutsEndNoTerm", deposed, "builtin/session/renewal.go",
		replace("reach = route.Flood", "reach = route.Shortest")},
	{"a deaf session stays silent", "SuccessorThatCannotHearBlocksNobody", vacant, "builtin/session/renewal.go",
		replace("round.Session != 0 && r.connected", "round.Session != 0")},
	{"a feed that lacks a part starts again", "FeedThatLacksLaterPartsStartsAgain", vacant, "builtin/feed/subscriber.go",
		replace("update.Part < s.part", "update.Part == 0 && s.part > 0")},
	{"a session with no feed makes way", "SuccessorThatOnlyRenewalsReachBlocksNobody", vacant, "builtin/feed/subscriber.go",
		replace("return s.unanswered > brokenAfter || ", "return false && ")},
	{"a member whose disk fails is fed by another", "MemberWhoseDiskFailsDoesNotWaitForItsOwnLog", vacant, "builtin/node/node.go",
		replace("n.requester.LogStuck()", "")},
	{"an outage does not count against the feed", "LongRideOutIsRiddenOut", deposed, "builtin/feed/subscriber.go",
		replace("answered > s.countedAt &&", "answered >= 0 &&")},
	{"only a member that is reached both ways campaigns", "MemberOnOneWayLinksNeverAsksForTheLog", "asks for the log", "builtin/raftlog/log.go",
		replace("msg.GetType() == raftpb.MsgPreVote && !l.host.Reaches(msg.GetTo())", "false")},
	{"a deaf session is given nothing", "ClientThatCannotHearCostsOthersNoTerm", deposed, "builtin/session/renewal.go",
		replace("round.Deaf = r.Late(now.Add(-deafAfter))", "round.Deaf = false")},
	{"a removed member votes for the last one", "LastMemberRecoversFromACrashDuringARemoval", vacant, "builtin/raftlog/log.go",
		replace("msg.LogTerm = msg.Term", "")},
	{"members relay for clients", "ClientThatReachesOneMemberKeepsItsTerm", deposed, "builtin/node/post.go",
		replace("n.member != nil || n.grantAt[name] >= since", "true")},
	{"any member tells a client of its turn", "ClientSucceedsInTwoHopsThoughItsOwnMemberDies", vacant, "builtin/member/endings.go",
		replace("transport.IsClient(address) && !m.publisher.Feeds(address)", "transport.IsClient(address) && false")},
}
