package testserver

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Admin may do anything on a Kube. The others, user0 to user15, may do nothing until a role is bound
// to them. Each one's bearer token is its name.
const Admin = "admin"

const users = 16

// Kube is a running API server with RBAC, on an etcd of its own.
type Kube struct {
	*Process
	Address     string // host:port
	Certificate *Certificate

	client *http.Client
}

// StartKube starts the API server named by CAUCUS_TEST_KUBE_APISERVER, or else the one on PATH,
// and waits until it serves the namespace "default".
func StartKube(t testing.TB) *Kube {
	t.Helper()
	binary := Program(t, "CAUCUS_TEST_KUBE_APISERVER", "kube-apiserver")
	etcds := EtcdBinaries(t)
	etcd := StartEtcd(t, EtcdOptions{Binary: etcds[len(etcds)-1], Volatile: true})
	tokens := fmt.Appendf(nil, "%s,%[1]s,%[1]s,system:masters\n", Admin)
	for i := range users {
		tokens = fmt.Appendf(tokens, "user%d,user%[1]d,user%[1]d\n", i)
	}
	c := NewCertificate(t)
	k := &Kube{Address: FreeAddress(t), Certificate: c, client: &http.Client{
		Transport: &http.Transport{TLSClientConfig: c.TLS, DisableKeepAlives: true},
	}}
	host, port, err := net.SplitHostPort(k.Address)
	must(t, err)
	k.Process = startProcess(t, []string{
		binary, "--etcd-servers", etcd.Members[0].Endpoint,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--tls-cert-file", c.CertFile, "--tls-private-key-file", c.KeyFile,
		"--token-auth-file", writeFile(t, "tokens", tokens), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://" + k.Address, "--service-account-key-file", c.CertFile,
		"--service-account-signing-key-file", c.KeyFile, "--service-cluster-ip-range", "10.0.0.0/24",
	}, nil)
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		k.await(func() error { return k.call(t.Context(), http.MethodGet, path, "") })
	}
	return k
}

// Create posts an object, in JSON or YAML, to a path such as /api/v1/namespaces.
func (k *Kube) Create(t testing.TB, path, object string) {
	t.Helper()
	must(t, k.call(t.Context(), http.MethodPost, path, object))
}

// Grant binds a user to RBAC rules, given in YAML, in the namespace "default". It returns once they
// are in force, which it learns from one further right that it grants, to list LimitRanges.
func (k *Kube) Grant(t testing.TB, user, rules string) {
	t.Helper()
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"
	k.Create(t, rbac+"roles", fmt.Sprintf(`{metadata: {name: %s}, rules: [%s, {apiGroups: [""], resources: [limitranges], verbs: [list]}]}`, user, rules))
	k.Create(t, rbac+"rolebindings", fmt.Sprintf(`{metadata: {name: %s}, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user))
	k.await(func() error {
		return k.callAs(t.Context(), user, http.MethodGet, "/api/v1/namespaces/default/limitranges", "")
	})
}

// Kubeconfig writes a file with which a bearer of the token reaches the server.
func (k *Kube) Kubeconfig(t testing.TB, token string) string {
	t.Helper()
	return writeFile(t, "kubeconfig", fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
"users": [{"name": "test", "user": {"token": %q}}]}`, k.Address, k.Certificate.CertFile, token))
}

func (k *Kube) call(ctx context.Context, method, path, body string) error {
	return k.callAs(ctx, Admin, method, path, body)
}

func (k *Kube) callAs(ctx context.Context, token, method, path, body string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "https://"+k.Address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/yaml")
	response, err := k.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return nil
}
