package conformance

import (
	"fmt"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

// serial keeps a script from asking to run in parallel, which would put it after all other tests.
type serial struct{ *testing.T }

func (serial) Parallel()       {}
func (s serial) Verbose() bool { return testing.Verbose() }

func (s serial) Run(name string, test func(testscript.T)) {
	s.T.Run(name, func(t *testing.T) { test(serial{t}) })
}

func runScripts(t *testing.T, variables map[string]string, names ...string) {
	scripts := map[string]func(*testing.T){}
	for _, name := range names {
		scripts[name] = func(t *testing.T) {
			testscript.RunT(serial{t}, testscript.Params{
				Files: []string{"testdata/" + name + ".txtar"}, RequireExplicitExec: true, Deadline: time.Now().Add(hangTime),
				Setup: func(env *testscript.Env) error {
					for name, value := range variables {
						env.Setenv(name, value)
					}
					env.Setenv("PEERS", fmt.Sprintf("a=%s,b=%s", testserver.FreeAddress(t), testserver.FreeAddress(t)))
					env.Setenv("NOBODY", testserver.FreeAddress(t))
					env.Setenv("OTHER_CA", testserver.NewCertificate(t).CertFile)
					return nil
				},
			})
		}
	}
	together(t, scripts)
}

func TestEngineFlags(t *testing.T) {
	t.Parallel()
	runScripts(t, nil, "flags")
}

func etcdCommands(t *testing.T, binary string) {
	server := testserver.StartEtcd(t, testserver.EtcdOptions{Binary: binary, Volatile: true, TLS: true, RootPassword: "root-password"})
	ctx, root := t.Context(), server.Client(t)
	for user, right := range map[string]clientv3.PermissionType{
		"writer": clientv3.PermissionType(clientv3.PermReadWrite), "reader": clientv3.PermissionType(clientv3.PermRead),
	} {
		_, err := root.UserAdd(ctx, user, "sesame")
		must(t, err)
		_, err = root.RoleAdd(ctx, user)
		must(t, err)
		_, err = root.UserGrantRole(ctx, user, user)
		must(t, err)
		for _, key := range []string{"/caucus/job", "/caucus/placed", "/caucus/cron"} {
			_, err = root.RoleGrantPermission(ctx, user, key, "", right)
			must(t, err)
		}
		_, err = root.RoleGrantPermission(ctx, user, "/caucus/cron/", clientv3.GetPrefixRangeEnd("/caucus/cron/"), right)
		must(t, err)
	}
	runScripts(t, map[string]string{
		"CAUCUS_ENGINE": "etcd", "CAUCUS_ENDPOINTS": server.Members[0].Endpoint, "CAUCUS_USER": "writer", "CAUCUS_PASSWORD": "sesame",
		"CAUCUS_CACERT": server.Certificate.CertFile, "CAUCUS_CERT": server.Certificate.CertFile, "CAUCUS_KEY": server.Certificate.KeyFile,
		"READER": "--user=reader",
	}, "alone", "placed", "cron", "etcd")
}

func kubeCommands(t *testing.T, s apiServer) {
	variables := map[string]string{"CAUCUS_ENGINE": "kube", "ADMIN": s.Kubeconfig(t, testserver.Admin), "STRANGER": s.Kubeconfig(t, "stranger")}
	for i, role := range []struct{ variable, named, unnamed string }{
		{"CAUCUS_KUBECONFIG", "get, watch, update", "create"},
		{"NO_GET", "watch, update", "create"},
		{"NO_WATCH", "get, update", "create"},
		{"NO_UPDATE", "get, watch", "create"},
		{"NO_WRITE", "get, watch", "list"},
	} {
		const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"
		user := fmt.Sprint("user", i)
		s.Create(t, rbac+"roles", fmt.Sprintf(`{metadata: {name: %s}, rules: [
			{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [%s], resourceNames: [job, placed, unused]},
			{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [%s]}]}`, user, role.named, role.unnamed))
		s.Create(t, rbac+"rolebindings", fmt.Sprintf(
			`{metadata: {name: %s}, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user))
		variables[role.variable] = s.Kubeconfig(t, user)
	}
	last := leases.NewForConfigOrDie(s.config(s.Address, "user4")).Leases(namespace)
	eventually(t, "the roles are in force", func() bool {
		_, err := last.List(t.Context(), metav1.ListOptions{})
		return err == nil
	})
	variables["READER"] = "--kubeconfig=" + variables["NO_WRITE"]
	unreachable, untrusted := *s.Kube, *s.Kube
	unreachable.Address, untrusted.Certificate = testserver.FreeAddress(t), testserver.NewCertificate(t)
	variables["UNREACHABLE"], variables["UNTRUSTED"] = unreachable.Kubeconfig(t, "user0"), untrusted.Kubeconfig(t, "user0")
	runScripts(t, variables, "alone", "placed", "kube")
}

// kubeCron has the rights that the manual gives for named elections.
func kubeCron(t *testing.T, s apiServer) {
	const user = "user8"
	s.Grant(t, user, `{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}`)
	runScripts(t, map[string]string{"CAUCUS_ENGINE": "kube", "CAUCUS_KUBECONFIG": s.Kubeconfig(t, user)}, "cron")
}
