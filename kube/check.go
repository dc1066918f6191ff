package kube

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/caucus/caucus/engine"
)

// Check tries each verb. It does not ask for delete, without which old Leases merely pile up.
func (s *store) Check(ctx context.Context, access engine.Access) error {
	if err := s.checkRecord(ctx, engine.Default, s.defaultLease(), access.Write); err != nil || access.Scope != engine.All {
		return err
	}
	if err := s.do(ctx, s.otherLeases().apply(s.request(http.MethodGet)).Param("limit", "1")).Error(); err != nil {
		return s.explain("get, list, watch, create, update, delete", err)
	}
	return s.checkRecord(ctx, "any other", s.otherLeases(), access.Write)
}

func (s *store) checkRecord(ctx context.Context, name string, watched selector, write bool) error {
	record, err := s.Read(ctx, name)
	if err != nil {
		return err
	}
	watcher, err := s.openWatch(ctx, watched, "")
	if err != nil {
		return err
	}
	watcher.Stop()
	if !write {
		return nil
	}
	// The right to create is not asked of those who were given a Lease ready made.
	lease := s.leaseOf(engine.Record{Name: name})
	if record.State == engine.Missing {
		err := s.do(ctx, s.request(http.MethodPost).Param("dryRun", metav1.DryRunAll).Body(lease)).Error()
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return s.explain("create", err)
		}
	}
	lease.UID, lease.ResourceVersion = "none", "1" // so a conflict shows that the update was allowed
	err = s.do(ctx, s.request(http.MethodPut).Name(lease.Name).Param("dryRun", metav1.DryRunAll).Body(lease)).Error()
	if apierrors.IsConflict(err) {
		return nil
	}
	return s.explain("update", err)
}
