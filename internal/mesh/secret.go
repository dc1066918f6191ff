package mesh

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

const (
	secretPrefix  = "caucus1_"
	secretBytes   = 32
	checksumBytes = 4
	// Random bytes take fewer values than this with a chance below 2^-90.
	minDistinctBytes = 12
	keygenHint       = "make one with 'caucus keygen' and give every member the same"
)

// NewSecret returns a new cluster secret: a prefix, 256 random bits and a checksum.
func NewSecret() string {
	key := make([]byte, secretBytes)
	_, _ = rand.Read(key) // documented never to fail
	return formatSecret(key)
}

func formatSecret(key []byte) string {
	sum := sha256.Sum256(key)
	return fmt.Sprintf("%s%x%x", secretPrefix, key, sum[:checksumBytes])
}

// CheckSecret refuses what NewSecret did not make. Its error never quotes the secret.
func CheckSecret(secret string) error {
	digits, ok := strings.CutPrefix(secret, secretPrefix)
	if !ok {
		return errors.New("not a Caucus secret; " + keygenHint)
	}
	raw, err := hex.DecodeString(digits)
	if err != nil || len(raw) != secretBytes+checksumBytes || formatSecret(raw[:secretBytes]) != secret {
		return errors.New("the secret is cut short or mistyped; copy it again, or " + keygenHint)
	}
	values := map[byte]bool{}
	for _, b := range raw[:secretBytes] {
		values[b] = true
	}
	if len(values) < minDistinctBytes {
		return errors.New("the secret is not random; " + keygenHint)
	}
	return nil
}

// ParseSecrets reads a secret file: one secret a line. Blank lines and # comments are skipped.
func ParseSecrets(text string) ([]string, error) {
	var secrets []string
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := CheckSecret(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		secrets = append(secrets, line)
	}
	if len(secrets) == 0 {
		return nil, errNoSecret
	}
	return secrets, nil
}

var errNoSecret = errors.New("no secret; " + keygenHint)
