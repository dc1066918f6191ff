package engine

import (
	"fmt"
	"time"
)

// Default names the record of the default election. On a server where other programs hold elections
// too, it is the record that Caucus shares with them.
const Default = "default"

// MaxName is the length in bytes of the longest name of a record. A name is printable ASCII.
const MaxName = 200

// Revision identifies one state of one record. Revisions have no order, and are only compared for
// equality. A record never returns to an earlier one, even if it is deleted and made again.
// The revision of a record that does not exist is empty.
type Revision string

// Record is one state of a record. Nobody modifies its Data after passing it to or from a Store.
type Record struct {
	Name     string
	Revision Revision
	State    State

	// Data is what Caucus last wrote. Unless the record is [Intact], it may be out of date or empty.
	Data []byte

	// Holder and Lease repeat what other programs need to know of Data: who must be waited out, and for
	// how long. An empty Holder tells them that they may take the record at once.
	Holder string
	Lease  time.Duration

	// Renews is set on a write from which Holder counts its lease afresh. It is not stored. An engine
	// that shares the record with other programs must make sure that they notice such a write.
	Renews bool

	// Token is the token of a [Foreign] holder, if it has one.
	Token uint64

	// Native is for the store's own use, such as the server's object on which to base the next write.
	Native any
}

// State says how far a record can be trusted. Most engines report only Missing and Intact.
type State uint8

const (
	// Missing means that the record does not exist. It may have been deleted under a holder.
	Missing State = iota
	// Intact means that the record is as a Swap left it.
	Intact
	// Foreign means that another program, such as client-go or the first release of Caucus, has taken the
	// record. Its Holder renews by writing, and may act until the revision has been unchanged for Lease.
	// If Holder is empty, that program has released it. A Swap takes the record from that program.
	Foreign
	// Suspect means that the record is blank or was edited, or that the server may have lost later writes
	// to it. Whatever it says, someone may hold it, for Lease or longer. A Swap makes it Intact again.
	Suspect
)

func (s State) String() string {
	if names := [...]string{"missing", "intact", "foreign", "suspect"}; int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("State(%d)", uint8(s))
}

// CheckSize returns the error with which a Store refuses a write that is too large.
func (i Info) CheckSize(name string, data []byte) error {
	if len(data) > i.MaxData {
		return fmt.Errorf("the record %q would have %d bytes, and this engine's limit is %d", name, len(data), i.MaxData)
	}
	return nil
}
