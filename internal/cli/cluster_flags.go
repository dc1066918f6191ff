package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus/internal/mesh"
)

// maxSecretFile holds hundreds of secrets, and keeps a wrong path such as /dev/zero harmless.
const maxSecretFile = 64 << 10

const ruleUsage = "the `RULE` by which round trips choose: borda, plurality, plu-app, mean, quorum, lowest-id or random"

// clusterFlags are the flags of every command that joins or calls a cluster.
type clusterFlags struct {
	peers, secretFile, cluster string
	join                       []string
}

// clusterAccess is what it takes to reach a cluster.
type clusterAccess struct {
	cluster string
	peers   map[string]string
	join    []string
	secrets []string
}

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.peers, "peers", "", "every member, as `NAME=HOST:PORT,...`")
	flags.StringVar(&f.secretFile, "secret-file", "", "`FILE` of secrets from 'caucus keygen', one a line; the first is presented, all are accepted")
	flags.StringVar(&f.cluster, "cluster", mesh.DefaultCluster, "the cluster's `NAME`, which keeps it apart from others")
}

// registerJoin adds --join, for the commands that need no list of members.
func (f *clusterFlags) registerJoin(flags *pflag.FlagSet, usage string) {
	flags.StringSliceVar(&f.join, "join", nil, usage)
}

// load checks the flags and reads the secret file. Only a fault in that file is not a usage error.
func (f *clusterFlags) load() (clusterAccess, error) {
	if err := mesh.CheckName(f.cluster); err != nil {
		return clusterAccess{}, usageErrorf("--cluster: %w", err)
	}
	access := clusterAccess{cluster: f.cluster, join: f.join}
	var err error
	if len(f.join) > 0 {
		if err := mesh.CheckJoin(f.join); err != nil {
			return clusterAccess{}, usageErrorf("--join: %w", err)
		}
	}
	if f.peers != "" || len(f.join) == 0 {
		if access.peers, err = mesh.ParsePeers(f.peers); err != nil {
			return clusterAccess{}, usageErrorf("--peers: %w", err)
		}
	}
	if f.secretFile == "" {
		return clusterAccess{}, usageErrorf("--secret-file is missing; make one with 'caucus keygen > secret' and give every member the same")
	}
	if mesh.CheckSecret(f.secretFile) == nil {
		return clusterAccess{}, usageErrorf("--secret-file was given a secret; save it in a file and give that file's path")
	}
	access.secrets, err = readSecrets(f.secretFile)
	return access, err
}

// checkMember refuses a --name that is not one of the peers.
func (a clusterAccess) checkMember(name string) error {
	names := strings.Join(slices.Sorted(maps.Keys(a.peers)), ", ")
	switch _, listed := a.peers[name]; {
	case name == "":
		return usageErrorf("--name is missing; say which of %s this node is", names)
	case !listed:
		return usageErrorf("--name %q is not in --peers; choose one of %s, or add it", name, names)
	}
	return nil
}

func readSecrets(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--secret-file: %w; give the file that 'caucus keygen' made", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSecretFile))
	if err != nil {
		return nil, fmt.Errorf("--secret-file: %w; give the file that 'caucus keygen' made", err)
	}
	secrets, err := mesh.ParseSecrets(string(text))
	if err != nil {
		return nil, fmt.Errorf("secret file %s: %w", path, err)
	}
	return secrets, nil
}
