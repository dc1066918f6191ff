package helm

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

const (
	namespace = "jobs"
	name      = "prod-caucus"
	required  = "image=caucus:dev,secretName=caucus"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// helm runs with none of the caller's settings, so it knows no cluster but the one in args.
func helm(t *testing.T, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), testserver.Helm(t), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestWrongValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"secretName=caucus":      "image is not set",
		"image=caucus:dev":       "caucus keygen",
		required + ",members=2":  "members",
		required + ",replicas=5": "replicas",
	} {
		if output, err := helm(t, "template", "prod", "caucus", "--set", values); err == nil || !strings.Contains(output, want) {
			t.Errorf("with %s, helm says: %.300s", values, output)
		}
	}
}

func TestTheChartInstallsAndRollsOut(t *testing.T) {
	testserver.Helm(t)
	server := testserver.StartKube(t)
	kubeconfig, ctx := server.Kubeconfig(t, testserver.Admin), t.Context()
	server.Create(t, "/api/v1/namespaces", `{metadata: {name: `+namespace+`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	server.Create(t, "/api/v1/namespaces/"+namespace+"/serviceaccounts", `{metadata: {name: default}}`)
	for _, further := range []string{"members=3", "extraArgs={--ride-out=2s},flowSchema.serviceAccounts[0].namespace=shop,flowSchema.serviceAccounts[0].name=billing"} {
		output, err := helm(t, "upgrade", "--install", "prod", "caucus", "--kubeconfig", kubeconfig, "--namespace", namespace, "--set", required, "--set", further)
		if err != nil || strings.Contains(strings.ToLower(output), "warning") {
			t.Fatalf("helm: %v\n%s", err, output)
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(t, err)
	client := kubernetes.NewForConfigOrDie(config)
	set, err := client.AppsV1().StatefulSets(namespace).Get(ctx, name, metav1.GetOptions{})
	must(t, err)
	service, err := client.CoreV1().Services(namespace).Get(ctx, set.Spec.ServiceName, metav1.GetOptions{})
	must(t, err)
	budget, err := client.PolicyV1().PodDisruptionBudgets(namespace).Get(ctx, name, metav1.GetOptions{})
	must(t, err)
	for _, selector := range []labels.Set{service.Spec.Selector, budget.Spec.Selector.MatchLabels} {
		if len(selector) == 0 || !selector.AsSelector().Matches(labels.Set(set.Spec.Template.Labels)) {
			t.Errorf("%v does not select the members", selector)
		}
	}

	// The API server checks a template less strictly than a pod, and only a pod against the namespace's policy.
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name + "-0"}, Spec: *set.Spec.Template.Spec.DeepCopy()}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name:         set.Spec.VolumeClaimTemplates[0].Name,
		VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}},
	})
	_, err = client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	must(t, err)

	schema, err := client.FlowcontrolV1().FlowSchemas().Get(ctx, name+"-"+namespace, metav1.GetOptions{})
	must(t, err)
	config.Impersonate.UserName = "system:serviceaccount:shop:billing"
	billing, err := rest.HTTPClientFor(config)
	must(t, err)
	eventually(t, "a request for a Lease is matched by the FlowSchema", func() bool {
		response, err := billing.Get(fmt.Sprintf("%s/apis/coordination.k8s.io/v1/namespaces/shop/leases/billing", config.Host))
		must(t, err)
		defer response.Body.Close()
		return response.Header.Get("X-Kubernetes-Pf-Flowschema-Uid") == string(schema.UID)
	})
	server.Stop()

	playRollout(t, set, service)
}
