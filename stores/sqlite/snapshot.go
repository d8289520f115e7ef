package sqlite

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// maxSnapshots bounds the open snapshots of a database, each of which has a connection and its page cache.
const maxSnapshots = 64

var errNoWAL = stores.Errorf(stores.ErrNoSnapshots, "the SQLite database is not in WAL mode, so a snapshot would block its writers")

// snapshots gives each snapshot a session apart from those of other reads.
type snapshots struct {
	slots *sqlstore.Slots // nil unless the database is in WAL mode

	mu   sync.Mutex
	open map[*snapshot]time.Time // when each began
	idle []*session              // the latest used is last, since its cache is the warmest
}

// setUpSnapshots leaves half of a bounded pool to other calls.
func (e *engine) setUpSnapshots(s *session) error {
	var mode string
	if err := s.queryRow("PRAGMA journal_mode", nil, &mode); err != nil || mode != "wal" {
		return err
	}
	n := maxSnapshots
	if limit := e.readers.db.Stats().MaxOpenConnections; limit > 0 {
		n = min(n, limit/2)
	}
	e.snapshots.slots = sqlstore.SlotsOf(e.readers.db, n)
	e.snapshots.open = map[*snapshot]time.Time{}
	return nil
}

// Snapshot implements [stores.Snapshotter].
func (c checkedStore) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	return stores.OpenSnapshot(ctx, c.Store)
}

func (e *engine) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	if e.snapshots.slots == nil {
		return nil, errNoWAL
	}
	if err := e.snapshots.slots.Take(ctx); err != nil {
		return nil, err
	}
	session, err := e.snapshotSession(ctx)
	if err != nil {
		e.snapshots.slots.Release()
		return nil, err
	}
	s := &snapshot{engine: e, view: e.view(session)}
	s.withView = s.read
	if err := s.begin(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	e.snapshots.add(s)
	return sqlstore.Share(s), nil
}

func (e *engine) snapshotSession(ctx context.Context) (*session, error) {
	if s := e.snapshots.takeIdle(); s != nil {
		return s, nil
	}
	return e.readers.open(ctx)
}

// snapshot is a read transaction. It serves one call at a time.
type snapshot struct {
	reader
	engine *engine
	view   *view
	lost   error
}

func (s *snapshot) begin(ctx context.Context) error {
	s.view.ctx = ctx
	if _, err := s.view.exec("BEGIN"); err != nil {
		return err
	}
	// A transaction chooses what it sees at its first read.
	if err := s.view.queryRow("SELECT 1 FROM sqlite_schema LIMIT 1", nil, new(int)); err != nil {
		return err
	}
	// The clock is read second, so whatever a sweep has deleted has expired by it too.
	s.view.now = time.Now().UnixMilli()
	return nil
}

// read implements reader.withView.
func (s *snapshot) read(ctx context.Context, _ int, fn func(*view) error) error {
	if s.lost != nil {
		return s.lost
	}
	s.view.ctx = ctx
	err := fn(s.view)
	switch {
	case s.view.broken:
		s.lost = stores.Errorf(stores.ErrSnapshotLost, "the snapshot is lost, since one of its counts was cancelled: read again")
	case err != nil && !errors.Is(err, ctx.Err()) && !errors.Is(err, stores.ErrCorrupt):
		// After an error of the disk or of memory SQLite may end the transaction, and go on reading the latest data.
		s.lost = stores.Errorf(stores.ErrSnapshotLost, "the snapshot is lost: %w", err)
		return s.lost
	}
	return err
}

func (s *snapshot) Close() error {
	all := &s.engine.snapshots
	defer all.slots.Release()
	session := s.view.session
	session.rollBack()
	all.remove(s)
	readers := s.engine.readers
	if readers.keepSessions && !session.broken && all.keepIdle(session, cap(readers.free)) {
		return nil
	}
	return session.close()
}

func (all *snapshots) add(s *snapshot) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[s] = time.Now()
}

func (all *snapshots) remove(s *snapshot) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, s)
}

// anyIsLong reports whether a snapshot has been open for longer than writes would pause for it.
func (all *snapshots) anyIsLong() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, began := range all.open {
		if time.Since(began) >= firstWALWait {
			return true
		}
	}
	return false
}

// takeIdle returns nil if no session is idle.
func (all *snapshots) takeIdle() *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.idle) == 0 {
		return nil
	}
	s := all.idle[len(all.idle)-1]
	all.idle = all.idle[:len(all.idle)-1]
	return s
}

// keepIdle reports false if limit sessions are idle already.
func (all *snapshots) keepIdle(s *session, limit int) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.idle) >= limit {
		return false
	}
	all.idle = append(all.idle, s)
	return true
}

// close closes the idle sessions. No snapshot may be open.
func (all *snapshots) close() (err error) {
	for s := all.takeIdle(); s != nil; s = all.takeIdle() {
		err = errors.Join(err, s.close())
	}
	return err
}

// FollowLog implements [stores.LogFollower].
func (c checkedStore) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, c.Store, start)
}
