package lock

import "sync"

// wakeups lets Unlock end the pause of one waiter of the same Locks.
type wakeups struct {
	mu sync.Mutex
	// byName has the locks that have waiters.
	byName map[string]*wakeup
}

type wakeup struct {
	// freed holds one signal, for a waiter that has read the lock and not yet begun its pause.
	freed   chan struct{}
	waiters int
}

// subscribe returns the channel that signals the release of a lock. The caller must call leave.
func (ws *wakeups) subscribe(name string) (freed <-chan struct{}, leave func()) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byName == nil {
		ws.byName = map[string]*wakeup{}
	}
	w := ws.byName[name]
	if w == nil {
		w = &wakeup{freed: make(chan struct{}, 1)}
		ws.byName[name] = w
	}
	w.waiters++
	return w.freed, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		w.waiters--
		if w.waiters == 0 {
			delete(ws.byName, name)
		}
	}
}

// signal wakes one waiter for a lock, if there is any.
func (ws *wakeups) signal(name string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byName[name]
	if w == nil {
		return
	}
	select {
	case w.freed <- struct{}{}:
	default:
	}
}
