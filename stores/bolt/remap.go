package bolt

import (
	"time"

	"github.com/kvmap/kvmap/stores"
)

// remapPoll is how often a slow commit is looked at. A commit that outgrows the memory map
// waits about twice this long.
const remapPoll = 25 * time.Millisecond

// remapGrace is how long a commit that outgrows the map waits for the snapshots that callers
// hold. It cannot wait for ever: new reads wait with it, and the holder may be the writer.
const remapGrace = time.Second

var errOutgrown = stores.Errorf(stores.ErrSnapshotLost, "the snapshot was ended because the bbolt file outgrew its memory map: read again")

// watchForRemap has the published snapshot released, until it is stopped, whenever the commit waits to grow
// the memory map. For that bbolt needs every read transaction to end, and the only sign
// is that new ones cannot begin. A commit that is merely slow must leave the snapshot alone,
// since readers could get no other until it has synced.
func (f *file) watchForRemap() (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(remapPoll, func() {
		began := f.tryRead()
		var waited time.Duration
		for {
			select {
			case <-stopped:
				return
			case <-time.After(remapPoll):
			}
			select {
			case <-began:
				began = f.tryRead()
				waited = 0
			default:
				// Ending a transaction returns only after the remap, and another may be published meanwhile.
				go f.publisher.Release()
				waited += remapPoll
				if waited >= remapGrace {
					f.publisher.Revoke(errOutgrown)
				}
			}
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

// tryRead returns a channel that is closed once a read transaction could begin.
func (f *file) tryRead() <-chan struct{} {
	began := make(chan struct{})
	go func() {
		defer close(began)
		tx, err := f.begin(false)
		if err != nil {
			return
		}
		f.endRead(tx)
	}()
	return began
}
