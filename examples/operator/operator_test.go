package main

import (
	"bytes"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

const asOperator = "STAMP_OPERATOR_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asOperator) != "" {
		main()
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deploy applies deploy.yaml, and returns a token of its service account.
func deploy(t *testing.T, admin client.Client) string {
	manifest, err := os.ReadFile("deploy.yaml")
	must(t, err)
	for document := range bytes.SplitSeq(manifest, []byte("\n---\n")) {
		var object unstructured.Unstructured
		must(t, yaml.Unmarshal(document, &object.Object))
		must(t, admin.Create(t.Context(), &object, client.FieldValidation("Strict")))
	}
	var request authenticationv1.TokenRequest
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "stamp-operator"}}
	must(t, admin.SubResource("token").Create(t.Context(), account, &request))
	return request.Status.Token
}

func TestOnlyTheLeaderReconciles(t *testing.T) {
	server := testserver.StartKube(t)
	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig(t, testserver.Admin))
	must(t, err)
	admin, err := client.New(config, client.Options{})
	must(t, err)
	admin = client.NewNamespacedClient(admin, "default")
	kubeconfig := server.Kubeconfig(t, deploy(t, admin))
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "demo", Labels: map[string]string{stampLabel: "true"}}}
	must(t, admin.Create(t.Context(), object))

	start := func(name string) *exec.Cmd {
		replica := exec.CommandContext(t.Context(), os.Args[0], "-kubeconfig", kubeconfig, "-name", name)
		replica.Env, replica.Stderr = []string{asOperator + "=1"}, t.Output()
		must(t, replica.Start())
		t.Cleanup(func() { _ = replica.Wait() })
		return replica
	}
	var token uint64
	awaitStamp := func(name string) {
		t.Helper()
		for deadline, last := time.Now().Add(time.Minute), token; token <= last; time.Sleep(50 * time.Millisecond) {
			must(t, admin.Get(t.Context(), client.ObjectKeyFromObject(object), object))
			token, _ = strconv.ParseUint(object.Annotations[tokenAnnotation], 10, 64)
			if time.Now().After(deadline) || token > last && object.Annotations[leaderAnnotation] != name {
				t.Fatalf("the stamp is %v, want one of %s", object.Annotations, name)
			}
		}
	}

	a := start("a")
	awaitStamp("a")
	b := start("b")
	testserver.Pause(t, a.Process)
	awaitStamp("b")
	// A has lost its term, and must run a controller again in the same process.
	testserver.Resume(t, a.Process)
	must(t, b.Process.Signal(os.Interrupt))
	must(t, b.Wait())
	awaitStamp("a")
}
