package parse

import (
	"cmp"
	"slices"
)

// upTo returns the first items of a list.
func upTo[T any](list []T, most int) []T { return list[:min(len(list), most)] }

// distinct returns each different item, in ascending order.
func distinct[T cmp.Ordered](list []T) []T { return slices.Compact(slices.Sorted(slices.Values(list))) }

// appendNew appends an item unless the list has it.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
