package tree

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// killedStatus is what SIGKILL gives elsewhere.
const killedStatus = 137

// job is a job object that no process can leave, and that dies with its last handle.
type job windows.Handle

func newJob() (job, error) {
	handle, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if err := jobCall("SetInformationJobObject", handle, windows.JobObjectExtendedLimitInformation, limits); err != nil {
		return 0, errors.Join(err, windows.CloseHandle(handle))
	}
	return job(handle), nil
}

// adopt puts a suspended process in the job before it can start another, and lets it run.
func (j job) adopt(process *os.Process) (err error) {
	lost := process.WithHandle(func(handle uintptr) {
		if err = windows.AssignProcessToJobObject(windows.Handle(j), windows.Handle(handle)); err != nil {
			return
		}
		// Go closes the handle of the first thread, which ResumeThread would need.
		if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(handle); status != 0 {
			err = windows.NTStatus(status)
		}
	})
	return errors.Join(lost, err)
}

// empty reports whether it is certain that no process of the job remains.
func (j job) empty() bool {
	var accounts struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_      [2]uint32
		active uint32
		_      uint32
	}
	err := jobCall("QueryInformationJobObject", windows.Handle(j), windows.JobObjectBasicAccountingInformation, &accounts)
	return err == nil && accounts.active == 0
}

// jobCall stands in for the wrappers in package windows, which take the address as a uintptr and so
// let the stack move under it.
func jobCall[T any](name string, job windows.Handle, class uintptr, information *T) error {
	ok, _, err := windows.NewLazySystemDLL("kernel32.dll").NewProc(name).Call(
		uintptr(job), class, uintptr(unsafe.Pointer(information)), unsafe.Sizeof(*information), 0)
	if ok == 0 {
		return err
	}
	return nil
}
