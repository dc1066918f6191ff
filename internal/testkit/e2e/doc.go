// Package e2e tests caucus as users run it: real processes, signals, sockets and disks.
// Its tests need Linux.
package e2e
