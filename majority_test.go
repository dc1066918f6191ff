package caucus_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus"
)

func TestIdleMemberAndClientSayThatTheMajorityIsLost(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		b.startAll(nil)
		client := b.join("client", nil)
		within(t, time.Minute, b.leadShards(t.Context(), "billing", 1, 0, "client"))
		time.Sleep(10 * time.Second)
		must(t, b.nodes["b"].Close())
		must(t, b.nodes["c"].Close())
		time.Sleep(2500 * time.Millisecond)
		for _, status := range []caucus.Status{b.nodes["a"].Status(), client.Status()} {
			if want := "only 1 of 3 members can vote, and it takes 2; waiting for b, c"; !strings.Contains(status.Why, want) {
				t.Errorf("%s says %q, want %q", status.Node, status.Why, want)
			}
			if role := nodeNamed(t, status, "a").Role; role != caucus.RoleVoter {
				t.Errorf("to %s, a is %s", status.Node, role)
			}
		}
		must(t, b.nodes["a"].Close())
		time.Sleep(3 * time.Second)
		if why := client.Status().Why; !strings.Contains(why, "no member answers") {
			t.Errorf("the client says %q", why)
		}
	})
}

func TestClientThatComesBeforeTheFoundingBlamesNoLink(t *testing.T) {
	inBubble(t, three, func(t *testing.T, b *bubble) {
		var log logBook
		b.start("a", nil)
		client := b.join("client", log.attach)
		time.Sleep(time.Minute)
		must(t, client.Close())
		if text := log.String(); strings.Contains(text, "does not answer") || !strings.Contains(text, "not been founded yet") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}
