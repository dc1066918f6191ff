package mesh

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestSecretFilesAsEditorsSaveThem(t *testing.T) {
	first, second := NewSecret(), NewSecret()
	got, err := ParseSecrets("\uFEFF" + first + " \r\n\r\n# the old one\r\n\t" + second)
	if err != nil || first == second || !slices.Equal(got, []string{first, second}) {
		t.Fatalf("%q, %v", got, err)
	}
}

func TestBadSecretsAreRefusedAndNeverQuoted(t *testing.T) {
	good := formatSecret([]byte("thirty-two bytes of a fixed key!"))
	for text, want := range map[string]string{
		" \n":                                   "no secret",
		"correct horse battery staple":          "line 1: not a Caucus secret",
		good + "\n" + good[:len(good)-2]:        "line 2: the secret is cut short",
		strings.Replace(good, "74", "47", 1):    "mistyped",
		good + good:                             "mistyped",
		formatSecret(make([]byte, secretBytes)): "not random",
	} {
		_, err := ParseSecrets(text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "caucus keygen") ||
			strings.Contains(err.Error(), good[20:30]) || strings.Contains(err.Error(), "horse") {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestPeerListsAsPeopleWriteThem(t *testing.T) {
	got, err := ParsePeers(" a = host.example:7420, b-2=[::1]:7420,,\n C_3.x=10.0.0.1:1, ")
	if want := map[string]string{"a": "host.example:7420", "b-2": "[::1]:7420", "C_3.x": "10.0.0.1:1"}; err != nil || !maps.Equal(got, want) {
		t.Fatalf("%v, %v", got, err)
	}
}

func TestBadPeerListsAreRefusedByName(t *testing.T) {
	var crowd strings.Builder
	for i := range 65 {
		fmt.Fprintf(&crowd, "n%d=h:%d,", i, i+1)
	}
	for list, want := range map[string]string{
		" , ":                              "no peers",
		"h:1":                              `"h:1" is not NAME=HOST:PORT`,
		"a=h":                              `peer a: address "h" is not HOST:PORT`,
		"a=::1:7420":                       "[2001:db8::2]:7420",
		"a=h:1 b=h:2":                      "commas",
		"a=h:0":                            "no valid port",
		"a=h:65536":                        "no valid port",
		"a=:1":                             "--listen",
		"a=0.0.0.0:1":                      "--listen",
		"a=h h:1":                          "no valid host",
		"a=[fe80::1%\x1b]:1":               "no valid host",
		"a=h:1,a=h:2":                      `"a" is listed twice`,
		"a=H:1,b=h:01":                     "a and b share the address h:1",
		"a=[::ffff:1.2.3.4]:1,b=1.2.3.4:1": "a and b share",
		"=h:1":                             `name "" is not allowed`,
		"a<b>c=h:1":                        `name "a<b>c" is not allowed`,
		strings.Repeat("n", 64) + "=h:1":   "1 to 63",
		crowd.String():                     "the limit is 64",
	} {
		if _, err := ParsePeers(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %q", list, err, want)
		}
	}
}

func FuzzParsePeers(f *testing.F) {
	f.Add("a=host:7420, b=[fe80::1%eth0]:7420,")
	f.Fuzz(func(t *testing.T, list string) {
		peers, err := ParsePeers(list)
		if shown := fmt.Sprint(peers, err); strings.ContainsAny(shown, "\x1b\r\n") || (err == nil) == (len(peers) == 0) {
			t.Fatalf("%q", shown)
		}
	})
}
