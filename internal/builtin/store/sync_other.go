//go:build !linux

package store

func (f osFile) syncData() error { return f.Sync() }
