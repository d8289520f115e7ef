package hooks

import (
	"reflect"
	"runtime"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
)

// MaxDepth is the longest chain in which each hook's write calls the next hook.
const MaxDepth = 64

// nesting is a run's place in a chain of hooks. The chain is followed through the ctx, so
// that it spans transactions and DBs.
type nesting struct {
	depth int
	// first is the outermost run of the chain.
	first *nesting
	// endless is set in first once the chain has grown too long. Every run in it then fails,
	// even if a hook ignores the error. Otherwise a circle that branches would visit each branch.
	endless atomic.Pointer[error]
	ended   atomic.Bool
	// crowded says that more than MaxDepth runs were under way when this one began.
	crowded bool
}

type runKey struct{}

// Value lets the writes of a hook find the run that called it.
func (r *run) Value(key any) any {
	if key == (runKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// running counts the runs that are under way in the process.
var running atomic.Int64

// enter places the run after the one of its ctx, and after at least depth others.
func (r *run) enter(depth int) {
	r.first = &r.nesting
	// A ctx that outlives its hook, as in AfterCommit, starts a new chain.
	if outer, ok := r.Context.Value(runKey{}).(*run); ok && !outer.ended.Load() {
		r.first = outer.first
		depth = max(depth, outer.depth)
	}
	r.depth = depth + 1
	r.crowded = running.Add(1) > MaxDepth
}

func (n *nesting) leave() {
	n.ended.Store(true)
	running.Add(-1)
}

func (n *nesting) tooDeep() bool {
	return n.depth > MaxDepth || n.chainError() != nil || n.crowded && runsOnStack() > MaxDepth
}

func (n *nesting) chainError() error {
	if err := n.first.endless.Load(); err != nil {
		return *err
	}
	return nil
}

// failChain ends the chain, at a change whose hooks are not called.
func (n *nesting) failChain(c *Change) error {
	err := c.Schema.Fail(c.Key, errs.New(errs.ErrInvalid,
		"OnWrite hooks have called each other %d deep, so they seem to write in a circle: make a hook return where nothing is left to change", MaxDepth))
	n.first.endless.CompareAndSwap(nil, &err)
	return n.chainError()
}

// runsOnStack counts the calls of Run in this goroutine. That finds the circle of a hook
// that writes with some other ctx than its own, which would overflow the stack.
func runsOnStack() int {
	const fewestFramesPerRun = 4
	var one [1]uintptr
	if runtime.Callers(MaxDepth*fewestFramesPerRun, one[:]) == 0 {
		return 0
	}
	name := reflect.TypeFor[Change]().PkgPath() + ".Run"
	callers := make([]uintptr, MaxDepth*256)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	runs := 0
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function == name {
			runs++
		}
	}
	return runs
}
