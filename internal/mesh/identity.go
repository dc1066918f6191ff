package mesh

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
)

// protocol is the ALPN name. It carries the wire version. A dial offers the first version too, only
// so that it can say which one it met.
const (
	protocol      = "caucus/2"
	firstProtocol = "caucus/1"
)

// identity is what a list of secrets lets a process prove and accept. All holders of a secret
// derive the same key from it, so the key is the credential: there is no authority, and no date
// that a wrong clock could fail.
type identity struct {
	tls, dialTLS *tls.Config // a listener's and a dialler's
	keys         []ed25519.PublicKey
	knocks       [][]byte // the first is the one sent
}

func newIdentity(secrets []string) (*identity, error) {
	if len(secrets) == 0 {
		return nil, errNoSecret
	}
	id := &identity{}
	id.tls = &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{protocol},
		SessionTicketsDisabled: true,
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true, // of chains and dates; verify pins the key instead
		VerifyConnection:       id.verify,
	}
	for _, secret := range secrets {
		if err := id.accept(secret); err != nil {
			return nil, err
		}
	}
	id.dialTLS = id.tls.Clone()
	id.dialTLS.NextProtos = []string{protocol, firstProtocol}
	return id, nil
}

// accept adds a secret, and presents it if it is the first.
func (id *identity) accept(secret string) error {
	if err := CheckSecret(secret); err != nil {
		return err
	}
	material, err := hkdf.Key(sha256.New, []byte(secret), nil, "caucus identity", ed25519.SeedSize+knockSize)
	if err != nil {
		return fmt.Errorf("deriving keys: %w", err)
	}
	private := ed25519.NewKeyFromSeed(material[:ed25519.SeedSize])
	id.keys = append(id.keys, private.Public().(ed25519.PublicKey))
	id.knocks = append(id.knocks, append([]byte{packetKnock}, material[ed25519.SeedSize:]...))
	if len(id.keys) > 1 {
		return nil
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, private.Public(), private)
	if err != nil {
		return fmt.Errorf("making a certificate: %w", err)
	}
	id.tls.Certificates = []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}
	return nil
}

// verify checks whose key the other end shows. TLS itself checks that it holds the private half.
func (id *identity) verify(state tls.ConnectionState) error {
	for _, key := range id.keys {
		if len(state.PeerCertificates) > 0 && key.Equal(state.PeerCertificates[0].PublicKey) {
			return nil
		}
	}
	return ErrSecret
}

func (id *identity) acceptsKnock(packet []byte) bool {
	return slices.ContainsFunc(id.knocks, func(knock []byte) bool { return subtle.ConstantTimeCompare(knock, packet) == 1 })
}
