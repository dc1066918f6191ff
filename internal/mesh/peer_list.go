package mesh

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	maxNameLength = 63
	maxHostLength = 253
	peersExample  = "a=10.0.0.1:7420,b=[2001:db8::2]:7420"
)

// ParsePeers reads a list such as "a=host:7420,b=[::1]:7420" into a map from name to address.
func ParsePeers(list string) (map[string]string, error) {
	peers := map[string]string{}
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		name, addr, ok := strings.Cut(entry, "=")
		if !ok {
			return nil, fmt.Errorf("peer %.80q is not NAME=HOST:PORT; write a list such as %s", entry, peersExample)
		}
		name = strings.TrimSpace(name)
		if _, repeated := peers[name]; repeated {
			return nil, fmt.Errorf("peer %.80q is listed twice; give each member its own name", name)
		}
		peers[name] = strings.TrimSpace(addr)
	}
	if err := CheckPeers(peers); err != nil {
		return nil, err
	}
	return peers, nil
}

// CheckPeers refuses a map from name to address that cannot describe a cluster.
func CheckPeers(peers map[string]string) error {
	if len(peers) == 0 {
		return errors.New("no peers are listed; write a list such as " + peersExample)
	}
	if len(peers) > route.MaxNodes {
		return fmt.Errorf("%d peers are listed, and the limit is %d; list fewer", len(peers), route.MaxNodes)
	}
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		if err := CheckName(name); err != nil {
			return err
		}
		addr, err := canonicalAddr(peers[name])
		if err != nil {
			return fmt.Errorf("peer %s: address %.80q %w", name, peers[name], err)
		}
		if owner, taken := owners[addr]; taken {
			return fmt.Errorf("peers %s and %s share the address %s; give each its own host or port", owner, name, addr)
		}
		owners[addr] = name
	}
	return nil
}

// CheckJoin refuses a list of addresses at which a client could not find a cluster.
func CheckJoin(addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("no address to join is listed; write a list such as 10.0.0.1:7420,caucus.example.com:7420")
	}
	if len(addresses) > route.MaxNodes {
		return fmt.Errorf("%d addresses to join are listed, and the limit is %d; one that is live is enough", len(addresses), route.MaxNodes)
	}
	for _, addr := range addresses {
		if _, err := canonicalAddr(addr); err != nil {
			return fmt.Errorf("the address to join, %.80q, %w", addr, err)
		}
	}
	return nil
}

// CheckName refuses a name that would not be safe in a log, a page, a URL or a shell.
func CheckName(name string) error { return checkName(name, maxNameLength) }

// CheckLongName is CheckName with the length that DNS allows, for a name that the mesh never carries.
func CheckLongName(name string) error { return checkName(name, 253) }

func checkName(name string, maxLength int) error {
	if !isPlain(name, maxLength) {
		return fmt.Errorf("name %.80q is not allowed; use 1 to %d letters, digits, '.', '_' or '-'", name, maxLength)
	}
	return nil
}

func isPlain(text string, maxLength int) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return text != "" && len(text) <= maxLength && strings.Trim(text, plain) == ""
}

// canonicalAddr gives the spellings of one address one form.
func canonicalAddr(addr string) (string, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return "", errors.New("is not HOST:PORT; write it like 10.0.0.1:7420 or [2001:db8::2]:7420, with commas between peers")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("has no valid port; use a number from 1 to 65535")
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case host == "" || ip.IsUnspecified():
		return "", errors.New("names no host; give the one that other members dial, and bind elsewhere with --listen")
	case err == nil && (ip.Zone() == "" || isPlain(ip.Zone(), maxNameLength)):
		host = ip.Unmap().String()
	case !isPlain(host, maxHostLength):
		return "", errors.New("has no valid host; use an IP address or a DNS name")
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.FormatUint(port, 10)), nil
}
