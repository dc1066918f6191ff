package clock

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var interruptTime = windows.NewLazySystemDLL("api-ms-win-core-realtime-l1-1-1.dll").NewProc("QueryInterruptTimePrecise")

// Now reads a clock that never steps, runs through suspend, and is the same in every process of
// the host. The tick count would do that too, but its 16 ms steps are coarser than a round trip.
func Now() Time {
	var hundredsOfNanoseconds uint64
	_, _, _ = syscall.SyscallN(interruptTime.Addr(), uintptr(unsafe.Pointer(&hundredsOfNanoseconds))) // it cannot fail
	return Time(hundredsOfNanoseconds * 100)
}
