package embedded

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/group"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

// Store is a [stores.Store] on an Engine.
type Store struct {
	engine    Engine
	config    Config
	snapshots publisher
	readers   sync.Pool // of *reader
	queue     *group.Queue[*commit]
	followers logs.Hub
	// committing counts the commits that are under way.
	committing atomic.Int32

	writeCalls sync.RWMutex // read-locked by each call that writes, so that Close can wait for them
	closed     bool

	// writer is held during each transaction, and guards the three fields below it.
	writer  sync.Mutex
	history writeHistory
	// nextExpiry holds the spaces that may have expiring entries, each with a time
	// before which none expires.
	nextExpiry map[string]int64
	// sweepLogs has a log for each space whose last sweep failed.
	sweepLogs map[string]expiry.SweepLog

	stopSweeper func()
	background  *stores.Background
}

var _ stores.Store = (*Store)(nil)

var (
	errClosed   = stores.Errorf(stores.ErrClosed, "the store is closed")
	errReadOnly = stores.Errorf(stores.ErrInvalid, "the store was opened read-only")
)

// New returns a Store that owns the engine. If it fails, it closes the engine.
func New(engine Engine, config Config) (*Store, error) {
	s := &Store{
		engine:      engine,
		config:      config,
		nextExpiry:  map[string]int64{},
		sweepLogs:   map[string]expiry.SweepLog{},
		stopSweeper: func() {},
		background:  cmp.Or(config.Reports, new(stores.Background)),
	}
	s.snapshots.newSnapshot = engine.Snapshot
	s.readers.New = func() any { return &reader{stripe: s.snapshots.nextStripe()} }
	s.queue = group.New(s.applyGroup)
	if starter, ok := engine.(Starter); ok {
		starter.Start(&s.snapshots)
	}
	if err := s.findIndexes(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if config.Background && !config.ReadOnly {
		s.startSweeper()
	}
	return s, nil
}

// maxValue is the most bytes in a value.
const maxValue = 128 << 20

// Capabilities reports an ordered, atomic and owned store with logs. Every engine has the
// same limits, so that what fits a test in memory fits a file too.
func (s *Store) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true, Owned: true, Logs: true,
		MaxKey: 32_000, MaxValue: maxValue, MaxBatchOps: 1 << 24, MaxBatchBytes: math.MaxInt32 / 2,
	}
}

// Close waits for calls under way, ends the followers and the open snapshots, and closes the engine.
func (s *Store) Close() error {
	s.stopSweeper()
	s.writeCalls.Lock()
	defer s.writeCalls.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.followers.Close()
	s.snapshots.close()
	return s.engine.Close()
}

// ReportTo implements [stores.Reporter].
func (s *Store) ReportTo(receive func(stores.Activity)) { s.background.ReportTo(receive) }
