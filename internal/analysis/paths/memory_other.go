//go:build !linux

package paths

func preferHugePages[T any]([]T) {}
