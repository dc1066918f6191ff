package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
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

func TestTheLeaderAndTheShardsMove(t *testing.T) {
	server := testserver.StartKube(t)
	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig(t, testserver.Admin))
	must(t, err)
	admin, err := client.New(config, client.Options{})
	must(t, err)
	admin = client.NewNamespacedClient(admin, "default")
	kubeconfig := server.Kubeconfig(t, deploy(t, admin))
	stamped := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Labels: map[string]string{stampLabel: "true"}}
	}
	account := &corev1.ServiceAccount{ObjectMeta: stamped("demo")}
	must(t, admin.Create(t.Context(), account))
	for i := range 20 {
		must(t, admin.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: stamped(fmt.Sprint("demo-", i))}))
	}

	start := func(name string) *exec.Cmd {
		replica := exec.CommandContext(t.Context(), os.Args[0], "-kubeconfig", kubeconfig, "-name", name)
		replica.Env, replica.Stderr = []string{asOperator + "=1"}, t.Output()
		must(t, replica.Start())
		t.Cleanup(func() { _ = replica.Wait() })
		return replica
	}
	stamps := func() string {
		must(t, admin.Get(t.Context(), client.ObjectKeyFromObject(account), account))
		var list corev1.ConfigMapList
		must(t, admin.List(t.Context(), &list, client.HasLabels{stampLabel}))
		owners := map[string]bool{}
		for _, object := range list.Items {
			owners[object.Annotations[replicaAnnotation]] = true
		}
		return fmt.Sprintf("%s leads, and the shards are with %s", account.Annotations[replicaAnnotation], strings.Join(slices.Sorted(maps.Keys(owners)), " and "))
	}
	await := func(want string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); stamps() != want; time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s; want: %s", stamps(), want)
			}
		}
	}

	a := start("a")
	await("a leads, and the shards are with a")
	b := start("b")
	await("a leads, and the shards are with a and b")
	must(t, a.Process.Signal(os.Interrupt))
	must(t, a.Wait())
	await("b leads, and the shards are with b")

	start("c")
	await("b leads, and the shards are with b and c")
	testserver.Pause(t, b.Process)
	await("c leads, and the shards are with c")
	testserver.Resume(t, b.Process)
	if b.Wait() == nil {
		t.Error("a replica that has lost the lead exits as if all were well")
	}
	await("c leads, and the shards are with c")
}
