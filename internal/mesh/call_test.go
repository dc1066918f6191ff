package mesh

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"
	"time"
)

func (c *cluster) call(ctx context.Context, cluster, secret string, request []byte) ([]byte, error) {
	return CallOver(ctx, c.Listen("caller"), cluster, []string{secret}, c.Addr("a"), request)
}

func TestACallIsAnsweredOrToldWhyNot(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		a, request := c.start("a"), bytes.Repeat([]byte{0xff}, 100_000)
		if answer, err := c.call(c.Context(), "", c.secret, request); err != nil || string(answer) != "re "+string(request) {
			c.Errorf("%d bytes, %v", len(answer), err)
		}
		if answer, err := c.call(c.Context(), "", NewSecret(), nil); !errors.Is(err, ErrSecret) || answer != nil {
			c.Errorf("another secret: %q, %v", answer, err)
		}
		if answer, err := c.call(c.Context(), "other", c.secret, nil); !errors.Is(err, ErrCluster) || answer != nil {
			c.Errorf("another cluster: %q, %v", answer, err)
		}
		if _, err := c.call(c.Context(), "", c.secret, make([]byte, MaxCall+1)); err == nil {
			c.Error("an oversized request was sent")
		}
		a.stop(c)
		if _, err := c.call(c.Context(), "", c.secret, nil); !errors.Is(err, ErrSilent) {
			c.Errorf("a stopped member: %v", err)
		}
	})
}

func TestASlowCallLastsUntilEitherEndLeaves(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		abandoned := make(chan struct{}, 2)
		a := c.start("a", func(config *Config) {
			config.Serve = func(ctx context.Context, _ []byte) []byte {
				select {
				case <-ctx.Done():
					abandoned <- struct{}{}
				case <-time.After(time.Minute):
				}
				return []byte("done")
			}
		})
		if answer, err := c.call(c.Context(), "", c.secret, nil); err != nil || string(answer) != "done" {
			c.Errorf("%q, %v", answer, err)
		}
		ctx, cancel := context.WithTimeout(c.Context(), time.Second)
		defer cancel()
		if _, err := c.call(ctx, "", c.secret, nil); !errors.Is(err, context.DeadlineExceeded) {
			c.Errorf("past its deadline: %v", err)
		}
		c.within(100*ms, "the caller's leaving is seen", func() bool { return len(abandoned) == 1 })
		time.AfterFunc(time.Second, func() { a.stop(c) })
		if _, err := c.call(c.Context(), "", c.secret, nil); !errors.Is(err, ErrSilent) {
			c.Errorf("a member that left: %v", err)
		}
		c.within(100*ms, "the member's leaving is seen", func() bool { return len(abandoned) == 2 })
	})
}

func TestMembersAndClientsCallOnTheirOwnSockets(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m, client := c.startAll(introduceMembers), c.join("x", c.Addr("a"))
		for _, caller := range []*endpoint{&m[0].endpoint, &m[1].endpoint, &client.endpoint} {
			if answer, err := caller.Call(c.Context(), c.Addr("a"), []byte("status")); err != nil || string(answer) != "re status" {
				c.Errorf("%s: %q, %v", caller.name, answer, err)
			}
		}
		time.AfterFunc(100*ms, func() { _ = client.Close() })
		for _, when := range []string{"during", "after"} {
			if _, err := client.Call(c.Context(), c.Addr("nowhere"), nil); !errors.Is(err, net.ErrClosed) {
				c.Errorf("%s Close: %v", when, err)
			}
		}
	})
}
