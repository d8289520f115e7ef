package embedded

import (
	"errors"
	"math"
	"sync"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/group"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// Store is a [stores.Store] on an Engine.
type Store struct {
	engine  Engine
	config  Config
	current publisher
	readers sync.Pool // of *reader
	queue   *group.Queue[*commit]

	open   sync.RWMutex // read-locked by each call that writes
	closed bool

	writer  sync.Mutex
	history history
	// due holds the spaces that may have expiring entries, each with a time
	// before which none expires. It belongs to the writer.
	due map[string]int64
	// sweepLogs holds the spaces whose last sweep failed. It belongs to the writer.
	sweepLogs map[string]expiry.SweepLog

	stopSweeper func()
}

var _ stores.Store = (*Store)(nil)

var (
	errClosed   = errs.New(stores.ErrClosed, "the store is closed")
	errReadOnly = errs.New(stores.ErrInvalid, "the store was opened read-only")
)

// New returns a Store that owns the engine. If it fails, it closes the engine.
func New(engine Engine, config Config) (*Store, error) {
	s := &Store{engine: engine, config: config, due: map[string]int64{}, sweepLogs: map[string]expiry.SweepLog{}, stopSweeper: func() {}}
	s.current.take = engine.Snapshot
	s.readers.New = func() any { return &reader{stripe: s.current.nextStripe()} }
	s.queue = group.New(s.applyGroup)
	if err := s.findIndexes(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if config.Background && !config.ReadOnly {
		s.startSweeper()
	}
	return s, nil
}

// MaxValue is the most bytes in a value.
const MaxValue = 128 << 20

// Capabilities reports an ordered, atomic and owned store. Every engine has the
// same limits, so that what fits a test in memory fits a file too.
func (s *Store) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true, Owned: true,
		MaxKey: 32_000, MaxValue: MaxValue, MaxBatchOps: 1 << 24, MaxBatchBytes: math.MaxInt32 / 2,
	}
}

// Close waits for calls under way and closes the engine.
func (s *Store) Close() error {
	s.stopSweeper()
	s.open.Lock()
	defer s.open.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.current.close()
	return s.engine.Close()
}
