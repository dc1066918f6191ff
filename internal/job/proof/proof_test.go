package proof

import (
	"net/netip"
	"slices"
	"testing"
)

type recorder struct {
	Guard
	members []netip.AddrPort
}

func (r *recorder) SetMembers(members []netip.AddrPort) { r.members = members }

func TestProofGoesToTheMembersOfEveryOpenNode(t *testing.T) {
	if Current() != nil {
		t.Fatal("there is a guard before any was installed")
	}
	guard := new(recorder)
	Install(guard)
	defer Install(nil)
	a, b, c := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.1:2"), netip.MustParseAddrPort("127.0.0.1:3")
	first, second := Current(), Current()
	first.SetMembers([]netip.AddrPort{b, a})
	second.SetMembers([]netip.AddrPort{b, c})
	if !slices.Equal(guard.members, []netip.AddrPort{a, b, c}) {
		t.Errorf("with both nodes open, the members are %v", guard.members)
	}
	first.SetMembers(nil)
	if !slices.Equal(guard.members, []netip.AddrPort{b, c}) {
		t.Errorf("with the first closed, the members are %v", guard.members)
	}
}
