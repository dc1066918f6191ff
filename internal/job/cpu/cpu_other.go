//go:build !linux

package cpu

func ownLimit() Limit { return Limit{} }

func Prefer() Class { return Class{} }

func Reserve() Class { return Class{} }

func DedicateThread(Class) {}
