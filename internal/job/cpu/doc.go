// Package cpu keeps a busy command from starving the processes that renew its lease and enforce
// its deadline. It does nothing outside Linux.
package cpu
