// Package conformance has only tests. They hold every engine to the same promises through the
// public API, and put the etcd and Kubernetes engines through their own faults, on real servers.
package conformance
