package bolt

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
)

// recoverDamage runs fn, and turns the panics and memory faults that the file causes into errors.
func recoverDamage(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		panicked := recover()
		if panicked == nil {
			return
		}
		err = panicToError(panicked)
		if err == nil {
			panic(panicked)
		}
	}()
	return fn()
}

// panicToError returns the error for a panic that the file caused: one from a check of its
// pages, one from inside bbolt, or a fault on bytes that bbolt pointed to. For a bug in kvmap
// or in its caller it returns nil. It must be called while the panic is unwinding.
func panicToError(panicked any) error {
	_, fromCheck := panicked.(pages.Damage)
	_, isFault := panicked.(interface{ Addr() uintptr })
	if fromCheck || isFault || raisedInBBolt() {
		return pages.Damaged(fmt.Sprint(panicked))
	}
	return nil
}

var driverPackage = reflect.TypeFor[engine]().PkgPath()

// raisedInBBolt reports whether the panic that is unwinding began in a call from this
// driver to bbolt. It is false for a function that bbolt called back, and for an
// application's own use of bbolt inside a visit.
func raisedInBBolt() bool {
	var callers [256]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	storesPackage := path.Dir(driverPackage)
	// The frames run from here to the panic, and on to the function that raised it and its callers.
	var pastPanic, inBBolt bool
	for {
		frame, more := frames.Next()
		name := frame.Function
		switch {
		case !pastPanic:
			pastPanic = name == "runtime.gopanic"
		case strings.HasPrefix(name, "go.etcd.io/bbolt"):
			inBBolt = true
		case strings.HasPrefix(name, storesPackage):
			inDriver := strings.HasPrefix(name, driverPackage+".") || strings.HasPrefix(name, driverPackage+"/")
			return inBBolt && inDriver
		}
		if !more {
			return inBBolt
		}
	}
}
