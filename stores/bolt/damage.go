package bolt

import (
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

func damaged(cause any) error {
	return errs.New(stores.ErrCorrupt, "the bbolt file is damaged (%v): restore it from a backup", cause)
}

// blame explains a panic that is unwinding, if the file caused it: one from a check
// of its pages, one from inside bbolt, or a fault on bytes that bbolt pointed to.
// For a bug in kvmap or in its caller it returns nil.
func blame(panicked any) error {
	_, checked := panicked.(pageDamage)
	_, fault := panicked.(interface{ Addr() uintptr })
	if checked || fault || raisedInBBolt() {
		return damaged(panicked)
	}
	return nil
}

var thisPackage = reflect.TypeFor[engine]().PkgPath()

// raisedInBBolt reports whether the panic that is unwinding began in a call from
// this package to bbolt, and not in a function that bbolt called back.
func raisedInBBolt() bool {
	var callers [256]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	var belowPanic, inBBolt bool
	for {
		frame, more := frames.Next()
		switch name := frame.Function; {
		case !belowPanic:
			belowPanic = name == "runtime.gopanic"
		case strings.HasPrefix(name, "go.etcd.io/bbolt"):
			inBBolt = true
		case strings.HasPrefix(name, path.Dir(thisPackage)):
			return inBBolt && strings.HasPrefix(name, thisPackage+".")
		}
		if !more {
			return inBBolt
		}
	}
}

// guard runs fn, and turns the panics that the file causes into errors.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		p := recover()
		if p == nil {
			return
		}
		err = blame(p)
		if err == nil {
			panic(p)
		}
	}()
	return fn()
}
