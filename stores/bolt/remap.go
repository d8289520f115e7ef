package bolt

import "time"

// remapPoll is how often a slow commit is looked at. A commit that outgrows the memory map
// waits about twice this long.
const remapPoll = 25 * time.Millisecond

// watchForRemap calls releaseSnapshot, until it is stopped, whenever the commit waits to grow
// the memory map. For that bbolt needs every read transaction to end, and the only sign
// is that new ones cannot begin. A commit that is merely slow must leave the snapshot alone,
// since readers could get no other until it has synced.
func (e *engine) watchForRemap(releaseSnapshot func()) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(remapPoll, func() {
		began := e.tryRead()
		for {
			select {
			case <-stopped:
				return
			case <-time.After(remapPoll):
			}
			select {
			case <-began:
				began = e.tryRead()
			default:
				releaseSnapshot()
			}
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

// tryRead returns a channel that is closed once a read transaction could begin.
func (e *engine) tryRead() <-chan struct{} {
	began := make(chan struct{})
	go func() {
		defer close(began)
		tx, err := e.begin(false)
		if err != nil {
			return
		}
		snapshot{engine: e, tx: tx}.Release()
	}()
	return began
}
