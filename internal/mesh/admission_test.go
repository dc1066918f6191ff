package mesh

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestACrowdIsLetInAtASteadyRate(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		var admissions atomic.Int64
		a := c.start("a", introduceMembers, tap(func(packet []byte) bool {
			if packet[0] == packetAdmission {
				admissions.Add(1)
			}
			return true
		}))
		crowd := make([]*testClient, *crowdSize)
		for i := range crowd {
			crowd[i] = c.join("x", c.Addr("a"))
		}
		began := time.Now()
		c.within(10*time.Second, "all linked", func() bool {
			if in, most := len(a.sessionIDs()), admissionBurst+int(time.Since(began).Seconds()*admissionRate); in > most {
				c.Fatalf("%d are in after %v", in, time.Since(began))
			}
			return allLinked(crowd, "a")()
		})
		for _, client := range crowd {
			if client.meetings.Load() != 1 || client.log.count("\n") > 0 {
				c.Fatalf("%d handshakes, log %q", client.meetings.Load(), client.log.lines)
			}
		}
		if asked := admissions.Load(); asked > 3*int64(len(crowd)) {
			c.Errorf("%d clients asked %d times", len(crowd), asked)
		}

		// After a restart, the one that leads does not wait behind the rest.
		leader := crowd[len(crowd)-1]
		leader.leads.Store(true)
		a.stop(c)
		a = c.start("a", introduceMembers)
		c.within(300*ms, "the leader is back", func() bool { return a.serves(leader) })
		if in := len(a.sessionIDs()); in > len(crowd)/2 {
			c.Errorf("%d were back as soon", in)
		}
		time.Sleep(5 * time.Second)
		for _, client := range crowd {
			if !a.serves(client) || client.meetings.Load() != 2 {
				c.Fatalf("%d handshakes in all", client.meetings.Load())
			}
		}
	})
}

// A host with several addresses does that.
func TestAnAdmissionMayComeFromAnotherAddress(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		other, conn := c.Listen("other"), c.Open("x")
		defer other.Close()
		c.start("a", introduceMembers, tap(func(packet []byte) bool {
			if packet[0] == packetAdmission {
				_, _ = other.WriteTo(packet, conn.LocalAddr())
			}
			return packet[0] != packetAdmission
		}))
		client := newClient(c, ClientConfig{Secrets: []string{c.secret}, Join: []string{c.Addr("a")}, Conn: conn})
		client.Run()
		c.within(askPatience, "linked", client.linkedTo("a"))
	})
}

func TestAPressedMemberLetsInFewer(t *testing.T) {
	for _, c := range []struct {
		hasRoom, pressed bool
		want             int
	}{{true, false, admissionBurst + admissionRate}, {true, true, admissionBurst + pressedAdmissionRate}, {false, false, 0}} {
		synctest.Test(t, func(t *testing.T) {
			keeper, in := newDoorkeeper(), 0
			for range 10000 {
				switch wait := keeper.wait(c.hasRoom, c.pressed); {
				case wait == 0:
					in++
				case wait > maxAdmissionWait+time.Second:
					t.Fatalf("a client must wait for %v", wait)
				}
				time.Sleep(100 * time.Microsecond)
			}
			if in < c.want-1 || in > c.want {
				t.Errorf("%+v: %d got in within a second", c, in)
			}
		})
	}
}

// Handshakes would only add to the load of a member that is too slow to answer.
func TestAClientWithGoodKeysDoesNotDialASilentMember(t *testing.T) {
	onFakeTime(t, "a", func(c *cluster) {
		var mute atomic.Bool
		a := c.start("a", introduceMembers, tap(func(packet []byte) bool { return !mute.Load() || packet[0] != packetSealed }))
		client := c.join("x", c.Addr("a"))
		c.within(time.Second, "linked", client.linkedTo("a"))
		mute.Store(true)
		time.Sleep(20 * time.Second)
		mute.Store(false)
		if c.talks(client, a); client.meetings.Load() != 1 {
			c.Errorf("%d handshakes", client.meetings.Load())
		}
	})
}
