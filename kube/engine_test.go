package kube_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/engine/enginetest"
	"github.com/caucus/caucus/internal/testkit/storetest"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/kube"
)

type apiServer struct{ *testserver.Kube }

func (s apiServer) config(address, token string) *rest.Config {
	return &rest.Config{Host: "https://" + address, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAFile: s.Certificate.CertFile}}
}

func (s apiServer) as(token string) engine.Engine {
	return kube.New(s.config(s.Address, token), "default")
}

func (s apiServer) leases() leases.LeaseInterface {
	return leases.NewForConfigOrDie(s.config(s.Address, testserver.Admin)).Leases("default")
}

func TestOnAnAPIServer(t *testing.T) {
	s := apiServer{testserver.StartKube(t)}
	storetest.Together(t, map[string]func(*testing.T){
		"conformance": func(t *testing.T) { enginetest.Run(t, s.as(testserver.Admin)) },
		"a silent connection": func(t *testing.T) {
			proxy := testserver.NewProxy(t, s.Address)
			storetest.SurvivesSilence(t, kube.New(s.config(proxy.Address, testserver.Admin), "default"), proxy)
		},
		"versions of 19 digits": s.testLongVersions,
		"what others write":     s.testWhatOthersWrite,
		"edited metadata":       s.testEditedMetadata,
		"undone edits":          s.testUndoneEdits,
		"saved copies":          s.testSavedCopies,
		"a stripped label":      s.testStrippedLabel,
		"what client-go sees":   s.testWhatClientGoSees,
		"rights":                s.testRights,

		"callbacks in a mixed fleet":          s.testCallbacksInAMixedFleet,
		"callbacks that ignore their context": s.testCallbacksThatIgnoreTheirContext,
		"callbacks that do not release":       s.testCallbacksThatDoNotRelease,
		"callbacks without rights":            s.testCallbacksWithoutRights,
		"an operator's rollout":               s.testOperatorRollout,
		"an operator that is stuck":           s.testOperatorThatIsStuck,
		"an operator without election":        s.testOperatorWithoutElection,
		"an operator with shards":             s.testShardedOperator,
	})
}

// The proxy makes the real server's versions 19 digits long on their way out, and short on their way in.
func (s apiServer) testLongVersions(t *testing.T) {
	const prefix = "1767000000000"
	outward := regexp.MustCompile(`("resourceVersion":")(\d{1,6})"`)
	inward := regexp.MustCompile(`(resourceVersion(?:":"|=))` + prefix + `0*`)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: s.Certificate.TLS.Clone()}, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: s.Address})
			r.Out.Header.Del("Accept-Encoding")
			r.Out.URL.RawQuery = inward.ReplaceAllString(r.Out.URL.RawQuery, "$1")
			if r.Out.Body != nil {
				r.Out.ContentLength, r.Out.Body = -1, editLines(r.Out.Body, func(line string) string { return inward.ReplaceAllString(line, "$1") })
			}
		},
		ModifyResponse: func(r *http.Response) error {
			r.Header.Del("Content-Length")
			r.Body = editLines(r.Body, func(line string) string {
				return outward.ReplaceAllStringFunc(line, func(field string) string {
					parts := outward.FindStringSubmatch(field)
					return fmt.Sprintf(`%s%s%06s"`, parts[1], prefix, parts[2])
				})
			})
			return nil
		},
	})
	t.Cleanup(proxy.Close)
	store := storetest.Open(t, kube.New(&rest.Config{Host: proxy.URL, BearerToken: testserver.Admin}, "default"))
	for _, name := range []string{engine.Default, "other"} {
		first := store.Create(name)
		if version := first.Native.(*coordinationv1.Lease).ResourceVersion; len(version) != 19 {
			t.Fatalf("the version is %s", version)
		}
		watch := store.StartWatch(engine.All)
		second := store.Write(watch.Await(engine.Intact), storetest.Held)
		_, err := store.Swap(t.Context(), first, storetest.Held)
		store.WantConflict(err)
		store.Must(store.Delete(t.Context(), second))
		watch.Await(engine.Missing)
	}
}

func (s apiServer) testWhatOthersWrite(t *testing.T) {
	const first = "caucus/record"
	spec := func(holder string, seconds, transitions int32) coordinationv1.LeaseSpec {
		now := metav1.NewMicroTime(time.Now().Add(time.Minute))
		return coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: &seconds, LeaseTransitions: &transitions, RenewTime: &now}
	}
	type lease = coordinationv1.Lease
	held := storetest.Held
	cases := map[string]struct {
		edit func(*lease)
		want engine.Record
	}{
		"a shorter duration":  {func(l *lease) { l.Spec.LeaseDurationSeconds = new(int32(1)) }, engine.Record{State: engine.Intact, Holder: held.Holder, Lease: held.Lease}},
		"client-go takes":     {func(l *lease) { l.Spec = spec("b", 15, 2) }, engine.Record{State: engine.Foreign, Holder: "b", Lease: 15 * time.Second}},
		"client-go releases":  {func(l *lease) { l.Spec = spec("", 1, 2) }, engine.Record{State: engine.Foreign, Lease: time.Second}},
		"a late release":      {func(l *lease) { l.Spec = spec("", 1, 1) }, engine.Record{State: engine.Suspect, Lease: held.Lease}},
		"a very late release": {func(l *lease) { l.Spec = spec("", 1, 0) }, engine.Record{State: engine.Suspect, Lease: held.Lease}},
		"an empty spec":       {func(l *lease) { l.Spec = coordinationv1.LeaseSpec{} }, engine.Record{State: engine.Suspect, Lease: held.Lease}},
		"a bare manifest": {func(l *lease) {
			*l = lease{ObjectMeta: metav1.ObjectMeta{Name: l.Name, ResourceVersion: l.ResourceVersion}}
		}, engine.Record{State: engine.Suspect}},
		"a manifest with spec": {func(l *lease) { l.Annotations, l.Spec = nil, spec("", 15, 0) }, engine.Record{State: engine.Suspect, Lease: 15 * time.Second}},
		"edited data":          {func(l *lease) { l.Annotations["caucus/data"] = "other" }, engine.Record{State: engine.Suspect, Holder: held.Holder, Lease: held.Lease}},
		"the first release takes": {func(l *lease) {
			l.Spec, l.Annotations[first] = spec("b_x", 8, 2), `{"holder":"b_x","length":8000000000,"token":7,"transitions":2}`
		}, engine.Record{State: engine.Foreign, Holder: "b_x", Lease: 8 * time.Second, Token: 7}},
		"the first release releases": {func(l *lease) {
			l.Spec, l.Annotations[first] = spec("", 1, 2), `{"cause":3,"transitions":2}`
		}, engine.Record{State: engine.Foreign, Lease: time.Second}},
		"the first release waits": {func(l *lease) {
			l.Spec, l.Annotations = spec("b_x", 8, 0), map[string]string{first: `{"holder":"b_x","vacant":true,"transitions":0}`}
		}, engine.Record{State: engine.Suspect, Holder: "b_x", Lease: 8 * time.Second}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			store := storetest.Open(t, s.as(testserver.Admin))
			before := store.Create(engine.Default)
			edited := before.Native.(*lease).DeepCopy()
			c.edit(edited)
			_, err := s.leases().Update(t.Context(), edited, metav1.UpdateOptions{})
			store.Must(err)
			got := store.Want(engine.Default, c.want.State)
			if got.Holder != c.want.Holder || got.Lease != c.want.Lease || got.Token != c.want.Token || got.Revision == before.Revision {
				t.Errorf("the record is %+v", got)
			}
			store.Write(got, held)
			store.Want(engine.Default, engine.Intact)
		})
	}
}

// edit changes the store's default Lease as another program does.
func (s apiServer) edit(t *testing.T, store *storetest.Store, change func(*coordinationv1.Lease)) {
	t.Helper()
	lease, err := s.leases().Get(t.Context(), store.Cluster, metav1.GetOptions{})
	store.Must(err)
	change(lease)
	_, err = s.leases().Update(t.Context(), lease, metav1.UpdateOptions{})
	store.Must(err)
}

func (s apiServer) testEditedMetadata(t *testing.T) {
	store := storetest.Open(t, s.as(testserver.Admin))
	first, watch := store.Create(engine.Default), store.StartWatch(engine.DefaultOnly)
	watch.Await(engine.Intact)
	s.edit(t, store, func(l *coordinationv1.Lease) { l.Labels, l.Annotations["note"] = map[string]string{"team": "a"}, "b" })
	if got := store.Want(engine.Default, engine.Intact); got.Revision != first.Revision {
		t.Errorf("the revision has gone from %s to %s", first.Revision, got.Revision)
	}
	second := store.Write(first, storetest.Held)
	if written := second.Native.(*coordinationv1.Lease); written.Labels["team"] != "a" || written.Annotations["note"] != "b" {
		t.Errorf("the edit is gone from %+v", written.ObjectMeta)
	}
	if shown := watch.Await(engine.Intact); shown.Revision != second.Revision {
		t.Errorf("the watch shows the revision %s, and not %s", shown.Revision, second.Revision)
	}
	s.edit(t, store, func(l *coordinationv1.Lease) { l.Labels = nil })
	_, err := store.Swap(t.Context(), first, storetest.Held)
	store.WantConflict(err)
	store.WantConflict(store.Delete(t.Context(), first))
	store.Must(store.Delete(t.Context(), second))
}

// Whoever had begun to wait for the holder before these edits must not take the Lease after them.
func (s apiServer) testUndoneEdits(t *testing.T) {
	type lease = coordinationv1.Lease
	take := func(l *lease) {
		l.Spec.HolderIdentity, l.Spec.LeaseTransitions, l.Spec.RenewTime = new("b"), new(int32(2)), new(metav1.NowMicro())
	}
	for name, c := range map[string]struct{ do, afterUndo func(*lease) }{
		"client-go takes":        {take, func(*lease) {}},
		"no time of renewal":     {take, func(l *lease) { l.Spec.RenewTime = nil }},
		"no managed fields":      {take, func(l *lease) { l.ManagedFields = []metav1.ManagedFieldsEntry{{}} }},
		"the holder is cleared":  {func(l *lease) { l.Spec.HolderIdentity = nil }, func(*lease) {}},
		"the duration is cut":    {func(l *lease) { l.Spec.LeaseDurationSeconds = new(int32(1)) }, func(*lease) {}},
		"the data is taken away": {func(l *lease) { delete(l.Annotations, "caucus/data") }, func(*lease) {}},
	} {
		t.Run(name, func(t *testing.T) {
			store := storetest.Open(t, s.as(testserver.Admin))
			before := store.Create(engine.Default)
			s.edit(t, store, c.do)
			s.edit(t, store, func(l *lease) {
				version := l.ResourceVersion
				before.Native.(*lease).DeepCopyInto(l) // with its managed fields
				l.ResourceVersion = version
				c.afterUndo(l)
			})
			_, err := store.Swap(t.Context(), before, storetest.Held)
			store.WantConflict(err)
			store.WantConflict(store.Delete(t.Context(), before))
		})
	}
}

// A Lease that was saved while it was released is put back under a holder.
func (s apiServer) testSavedCopies(t *testing.T) {
	store, ctx := storetest.Open(t, s.as(testserver.Admin)), t.Context()
	released := store.Write(store.Create(engine.Default), engine.Record{Data: []byte("released")})
	saved := released.Native.(*coordinationv1.Lease).DeepCopy()
	saved.ResourceVersion = store.Write(released, storetest.Held).Native.(*coordinationv1.Lease).ResourceVersion
	_, err := s.leases().Update(ctx, saved, metav1.UpdateOptions{})
	store.Must(err)
	store.Write(store.Want(engine.Default, engine.Suspect), storetest.Held)

	// Under a holder that runs client-go, the copy's annotations are already in place.
	latest := store.Write(store.Want(engine.Default, engine.Intact), engine.Record{Data: []byte("released")}).Native.(*coordinationv1.Lease)
	s.edit(t, store, func(l *coordinationv1.Lease) {
		l.Spec.HolderIdentity, l.Spec.RenewTime = new("b"), new(metav1.NowMicro())
		*l.Spec.LeaseTransitions++
	})
	s.edit(t, store, func(l *coordinationv1.Lease) { l.Spec = latest.Spec })
	store.Write(store.Want(engine.Default, engine.Suspect), storetest.Held)

	saved.ResourceVersion, saved.UID = "", ""
	byClientGo := saved.DeepCopy()
	byClientGo.Annotations, byClientGo.Spec.RenewTime.Time = nil, time.Now().Add(-time.Minute)
	for _, lease := range []*coordinationv1.Lease{saved, byClientGo, {ObjectMeta: metav1.ObjectMeta{Name: saved.Name}}} {
		held := store.Want(engine.Default, engine.Intact)
		store.Must(s.leases().Delete(ctx, saved.Name, metav1.DeleteOptions{}))
		_, err = s.leases().Create(ctx, lease, metav1.CreateOptions{})
		store.Must(err)
		_, err = store.Swap(ctx, held, storetest.Held)
		store.WantConflict(err)
		store.Write(store.Want(engine.Default, engine.Suspect), storetest.Held)
	}
}

func (s apiServer) testStrippedLabel(t *testing.T) {
	store := storetest.Open(t, s.as(testserver.Admin))
	lease, watch := store.Create("other").Native.(*coordinationv1.Lease), store.StartWatch(engine.All)
	watch.Await(engine.Intact)
	bare := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: lease.Name, ResourceVersion: lease.ResourceVersion}}
	_, err := s.leases().Update(t.Context(), bare, metav1.UpdateOptions{})
	store.Must(err)
	watch.Await(engine.Missing)
	store.Write(store.Want("other", engine.Suspect), storetest.Held)
	watch.Await(engine.Intact)
}

// client-go compares the JSON of the spec, with its times in whole seconds.
func (s apiServer) testWhatClientGoSees(t *testing.T) {
	store := storetest.Open(t, s.as(testserver.Admin))
	seen := func(record engine.Record) string {
		spec := record.Native.(*coordinationv1.Lease).Spec
		text, err := json.Marshal([]any{spec.HolderIdentity, spec.LeaseDurationSeconds, spec.LeaseTransitions, spec.RenewTime.Unix()})
		store.Must(err)
		return string(text)
	}
	next := engine.Record{Holder: "a", Lease: 2001 * time.Millisecond, Renews: true}
	record := store.Write(engine.Record{Name: engine.Default}, next)
	for _, next.Renews = range []bool{true, true, false, true} {
		before := seen(record)
		record = store.Write(record, next)
		if after := seen(record); (after != before) != next.Renews || after[:9] != `["a",3,1,` {
			t.Errorf("a write with Renews %v turned %s into %s", next.Renews, before, after)
		}
	}
	if after := seen(store.Write(record, engine.Record{})); after[:8] != `["",1,1,` {
		t.Errorf("a release is %s", after)
	}
}

func (s apiServer) testRights(t *testing.T) {
	user := 0
	with := func(named, unnamed string) *storetest.Store {
		name := fmt.Sprint("user", user)
		user++
		const rule = "{apiGroups: [coordination.k8s.io], resources: [leases], "
		s.Grant(t, name, fmt.Sprintf("%s verbs: [%s], resourceNames: [job]}, %[1]s verbs: [%[3]s]}", rule, named, unnamed))
		return storetest.OpenCluster(t, s.as(name), "job")
	}
	ctx, write := t.Context(), engine.Access{Write: true}
	storetest.WantDenied(t, with("watch, update", "create").Check(ctx, write), `forbidden.*verbs: \[get\]`)
	storetest.WantDenied(t, with("get, update", "create").Check(ctx, write), `verbs: \[watch\]`)
	storetest.WantDenied(t, with("get, watch", "create").Check(ctx, write), `verbs: \[update\]`)
	reader := with("get, watch", "list")
	storetest.WantDenied(t, reader.Check(ctx, write), `verbs: \[create\]`)
	reader.Must(reader.Check(ctx, engine.Access{}))
	storetest.WantError(t, storetest.Open(t, s.as("stranger")).Check(ctx, write), "does not accept this token")

	least := with("get, watch, update", "create")
	least.Must(least.Check(ctx, write))
	storetest.WantDenied(t, least.Check(ctx, engine.Access{Scope: engine.All}), `verbs: \[get, list, watch, create, update, delete\]`)
	watch := least.StartWatch(engine.DefaultOnly)
	least.Create(engine.Default)
	least.Write(watch.Await(engine.Intact), storetest.Held)
	watch.Await(engine.Intact)
	wide := with("get", "get, list, watch, create, update")
	wide.Must(wide.Check(ctx, engine.Access{Scope: engine.All, Write: true}))
}

func TestAnUnreachableServerIsNamedWithoutItsPassword(t *testing.T) {
	store := storetest.Open(t, kube.New(&rest.Config{Host: "https://me:secret@" + testserver.FreeAddress(t)}, "default"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := store.Check(ctx, engine.Access{})
	storetest.WantError(t, err, "refused; check the API server's address")
	if text := fmt.Sprint(err, store.Info()); strings.Contains(text, "secret") {
		t.Errorf("the password shows in %s", text)
	}
}

// editLines passes a body on, line by line, as it arrives.
func editLines(body io.ReadCloser, edit func(string) string) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		defer body.Close()
		for lines := bufio.NewReader(body); ; {
			line, err := lines.ReadString('\n')
			if _, closed := io.WriteString(writer, edit(line)); err != nil || closed != nil {
				writer.CloseWithError(err)
				return
			}
		}
	}()
	return reader
}
