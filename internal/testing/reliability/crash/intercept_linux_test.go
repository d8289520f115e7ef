//go:build amd64 || arm64

package crash_test

import (
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// seccompRequest is the kernel's seccomp_notif, and seccompResponse its seccomp_notif_resp.
type seccompRequest struct {
	id     uint64
	_, _   uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

type seccompResponse struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// intercept has decide see these system calls of this process, one at a time, until
// the process ends. A call goes ahead unless decide gives it an error. So the
// engines run unchanged, on real files.
func intercept(t *testing.T, decide func(seccompRequest) syscall.Errno, numbers ...uint32) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // loads the call's number
	for _, number := range numbers {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	// All threads are filtered, and no signal restarts a call that decide has seen.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC |
		unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		unsupported(t, "seccomp, as of Linux 5.19", errno)
	}
	go serve(listener, decide)
}

func serve(listener uintptr, decide func(seccompRequest) syscall.Errno) {
	for {
		var c seccompRequest
		if !ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c)) {
			continue
		}
		a := seccompResponse{id: c.id, errno: -int32(decide(c))}
		if a.errno == 0 {
			a.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a))
	}
}

// ioctl reports false if the caller has withdrawn its call.
func ioctl(listener, request uintptr, arg unsafe.Pointer) bool {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(arg)); errno {
		case 0, unix.ENOENT:
			return errno == 0
		case unix.EINTR:
		default:
			panic(errno)
		}
	}
}
