package kube

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/caucus/caucus/engine"
)

var (
	errWatchEnded = errors.New("the API server has ended the watch")
	errMissed     = errors.New("the Lease was deleted while the watch began")
)

// selector picks Leases for a list or a watch.
type selector struct{ parameter, value string }

func (s selector) apply(request *rest.Request) *rest.Request {
	return request.Param(s.parameter, s.value)
}

// defaultLease selects by name, which lets a role limit the watch to this one Lease.
func (l layout) defaultLease() selector {
	return selector{"fieldSelector", "metadata.name=" + l.cluster}
}

func (l layout) otherLeases() selector {
	return selector{"labelSelector", clusterLabel + "=" + l.labelValue()}
}

func (s *store) Watch(ctx context.Context, scope engine.Scope, see func(engine.Update)) error {
	// The default Lease is read and not listed, so that it needs no right to list.
	first, err := s.Read(ctx, engine.Default)
	if err != nil {
		return err
	}
	var list coordinationv1.LeaseList
	if scope == engine.All {
		if err := s.do(ctx, s.otherLeases().apply(s.request(http.MethodGet))).Into(&list); err != nil {
			return s.explain("list", err)
		}
	}
	view := &view{layout: s.layout, see: see, known: map[string]engine.Record{}}
	view.begin(first, list.Items)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var following sync.WaitGroup
	if scope == engine.All {
		following.Go(func() { cancel(s.follow(ctx, s.otherLeases(), list.ResourceVersion, view, nil)) })
	}
	cancel(s.followDefault(ctx, first, view))
	following.Wait()
	return context.Cause(ctx)
}

// followDefault watches from no version, since that of a Lease which has been idle may be too old.
// Such a watch starts with the present Lease, and says nothing if the one read before has just gone.
func (s *store) followDefault(ctx context.Context, first engine.Record, view *view) error {
	if lease, existed := first.Native.(*coordinationv1.Lease); existed {
		err := s.follow(ctx, s.defaultLease(), "", view, func() error {
			again, err := s.Read(ctx, engine.Default)
			if err == nil && again.State == engine.Missing {
				return errMissed
			}
			return err
		})
		if !errors.Is(err, errMissed) {
			return err
		}
		view.update(lease, true)
	}
	return s.follow(ctx, s.defaultLease(), "", view, nil)
}

func (s *store) openWatch(ctx context.Context, leases selector, version string) (watch.Interface, error) {
	request := leases.apply(s.request(http.MethodGet)).Param("watch", "true").Param("allowWatchBookmarks", "true")
	if version != "" {
		request.Param("resourceVersion", version)
	}
	watcher, err := request.Watch(ctx)
	return watcher, s.explain("watch", err)
}

// follow passes on changes until it fails. It resumes a watch that the API server ends, as it does
// with each within an hour. Opened, if not nil, is called once the first watch is in place.
func (s *store) follow(ctx context.Context, leases selector, version string, view *view, opened func() error) error {
	for {
		began := time.Now()
		watcher, err := s.openWatch(ctx, leases, version)
		if err != nil {
			return err
		}
		if opened != nil {
			err, opened = opened(), nil
		}
		if err == nil {
			version, err = view.drain(watcher, version)
		}
		watcher.Stop()
		if err != nil || ctx.Err() != nil || time.Since(began) < time.Minute {
			return cmp.Or(ctx.Err(), err, errWatchEnded)
		}
	}
}

// view merges the watches of a scope into one series of updates.
type view struct {
	layout
	see func(engine.Update)

	mu    sync.Mutex
	known map[string]engine.Record // by the name of the Lease; only Name and Revision are kept
}

func (v *view) begin(first engine.Record, others []coordinationv1.Lease) {
	var records []engine.Record
	if first.State != engine.Missing {
		records = append(records, first)
	}
	for i := range others {
		if name, ours := v.recordName(&others[i]); ours && name != engine.Default {
			records = append(records, decode(name, &others[i]))
		}
	}
	for _, record := range records {
		v.known[v.leaseName(record.Name)] = engine.Record{Name: record.Name, Revision: record.Revision}
	}
	v.see(engine.Update{Records: records, Snapshot: true})
}

// drain returns the version from which to resume.
func (v *view) drain(watcher watch.Interface, version string) (string, error) {
	for event := range watcher.ResultChan() {
		lease, ok := event.Object.(*coordinationv1.Lease)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		if version = lease.ResourceVersion; event.Type != watch.Bookmark {
			v.update(lease, event.Type == watch.Deleted)
		}
	}
	return version, nil
}

func (v *view) update(lease *coordinationv1.Lease, deleted bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before := v.known[lease.Name]
	name, ours := v.recordName(lease)
	if !ours && before.Name == "" {
		return
	}
	record := engine.Record{Name: cmp.Or(before.Name, name)}
	if deleted {
		delete(v.known, lease.Name)
	} else {
		record = decode(record.Name, lease)
		v.known[lease.Name] = engine.Record{Name: record.Name, Revision: record.Revision}
	}
	if record.Revision != before.Revision {
		v.see(engine.Update{Records: []engine.Record{record}})
	}
}
