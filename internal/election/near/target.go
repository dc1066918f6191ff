package near

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Limits, each refused by name.
const (
	MaxTargets = 16
	MinWeight  = 0.001
	MaxWeight  = 1_000_000

	maxHost = 253 // the longest name in DNS
)

// Target is an address that the leader should be near.
type Target struct {
	Address string // HOST:PORT
	Weight  float64
}

// Parse reads targets of the form HOST:PORT[=WEIGHT]. The weight is 1 unless it is given.
func Parse(texts ...string) ([]Target, error) {
	if len(texts) > MaxTargets {
		return nil, fmt.Errorf("%d addresses to be near is over the limit of %d", len(texts), MaxTargets)
	}
	var targets []Target
	seen := map[string]bool{}
	for _, text := range texts {
		target, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("near %.300q: %w", text, err)
		}
		if seen[target.Address] {
			return nil, fmt.Errorf("near %s is given twice; give it once, with a weight, as in %[1]s=2", target.Address)
		}
		seen[target.Address], targets = true, append(targets, target)
	}
	return targets, nil
}

// parse spells each address one way, since candidates vote on a target together only if they agree on its name.
func parse(text string) (Target, error) {
	address, weightText, weighted := strings.Cut(text, "=")
	host, portText, err := net.SplitHostPort(address)
	if err != nil || !plausibleHost(host) {
		return Target{}, errForm
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return Target{}, errPort
	}
	target := Target{Address: net.JoinHostPort(strings.ToLower(host), strconv.FormatUint(port, 10)), Weight: 1}
	if weighted {
		target.Weight, err = strconv.ParseFloat(weightText, 64)
		if inRange := target.Weight >= MinWeight && target.Weight <= MaxWeight; err != nil || !inRange {
			return Target{}, fmt.Errorf("the weight must be a number from %g to %d", MinWeight, MaxWeight)
		}
	}
	return target, nil
}

var (
	errForm = errors.New("write HOST:PORT or HOST:PORT=WEIGHT, as in db.internal:5432 or [2001:db8::7]:5432=3")
	errPort = errors.New("the port must be a number from 1 to 65535")
)

func plausibleHost(host string) bool {
	return host != "" && len(host) <= maxHost && !strings.ContainsFunc(host, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`/@,\"'<>`, r)
	})
}
