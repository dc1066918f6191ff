package election

import "testing"

func TestLeaseIsProlongedOnlyWhileNoTermIsStopping(t *testing.T) {
	f, a, _ := pair(t)
	later := func() bool { return a.Lease().Prolong(a.Lease().Deadline().Add(ms)) }
	if !later() || a.term.Deadline() != f.now.Add(lease+ms) {
		t.Fatal("the running term's lease was not prolonged")
	}
	if a.renew(); a.term.Deadline() != f.now.Add(lease+ms) || a.Lease().Prolong(f.now) {
		t.Fatal("the deadline moved back")
	}
	a.Withdraw(f.now, "e")
	if later() {
		t.Fatal("prolonged under a stopping term")
	}
	if a.renew(); later() {
		t.Fatal("prolonged under a stopping term, after a renewal")
	}
	a.finish()
	if a.renew(); !later() {
		t.Fatal("not prolonged once the term had returned")
	}
}

func TestOldSessionCannotProlongTheNextOnesLease(t *testing.T) {
	f, a, _ := pair(t)
	old := a.Lease()
	a.finish()
	a.Close(f.now, resigned)
	a.reopen("a")
	if old.Prolong(f.now.Add(2*lease)) || a.Lease().Deadline() != f.now.Add(lease) {
		t.Fatal("the old session's lease lives on")
	}
}
