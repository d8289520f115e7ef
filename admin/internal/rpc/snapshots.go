package rpc

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// maxSnapshots bounds the snapshots that commands hold, since each keeps old data in the store.
const maxSnapshots = 32

var (
	errTooManySnapshots = errs.New(errs.ErrUnavailable, "%d commands are reading from the program, which is the limit: try again", maxSnapshots)
	errNoSuchSnapshot   = errs.New(errs.ErrSnapshotLost, "the program no longer has this command's snapshot: "+
		"the command has stalled, the program has restarted, or the URL leads to more than one instance")
)

// snapshots holds those of the commands under way. The zero value is ready to use.
type snapshots struct {
	mu   sync.Mutex
	held map[string]*heldSnapshot
}

type heldSnapshot struct {
	stores.Snapshot
	// idle releases the snapshot of a command that was killed.
	idle *time.Timer
}

// open returns the ID of a new snapshot.
func (s *snapshots) open(ctx context.Context, store stores.Store) (string, error) {
	snapshot, err := stores.OpenSnapshot(ctx, store)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) >= maxSnapshots {
		_ = snapshot.Close() // nothing was read from it
		return "", errTooManySnapshots
	}
	if s.held == nil {
		s.held = map[string]*heldSnapshot{}
	}
	id := rand.Text()
	s.held[id] = &heldSnapshot{Snapshot: snapshot, idle: time.AfterFunc(adminwire.SnapshotIdle, func() { s.release(id) })}
	return id, nil
}

// use returns a snapshot, and starts its idle time again.
func (s *snapshots) use(id string) (stores.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held, ok := s.held[id]
	if !ok {
		return nil, errNoSuchSnapshot
	}
	held.idle.Reset(adminwire.SnapshotIdle)
	return held.Snapshot, nil
}

func (s *snapshots) release(id string) {
	s.mu.Lock()
	held, ok := s.held[id]
	delete(s.held, id)
	s.mu.Unlock()
	if ok {
		held.idle.Stop()
		_ = held.Close() // what was read stands even if this fails
	}
}
