package txn

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/stores"
)

// turnLease is how long after its last renewal a turn expires. Each process measures
// that on its own monotonic clock, so their clocks need not agree.
const turnLease = time.Second

// The bounds of the pause between two reads of a turn that is being waited for.
const (
	shortestPoll = time.Millisecond
	longestPoll  = 32 * time.Millisecond
)

// sharedTurns lets transactions take turns across the processes that share a store.
//
// One that keeps losing stores a turnEntry for each entity that it reads, for the
// length of one run. Every commit also checks that the entities it writes have no
// such entry. If one has, the writer reads it, and waits if it writes what the holder
// of the turn reads.
//
// A writer that ignores a turn, or a turn that expires, only costs its holder a rerun.
type sharedTurns struct {
	// onFailure may be nil.
	onFailure func(error)

	store stores.Store
	caps  stores.Capabilities
	space string
	// process tells this Runner's entries from those of others.
	process string

	mu sync.Mutex
	// observed has the turns that were held when last read, by entity.
	observed map[string]*observedTurn
}

// turnEntry is stored as JSON, under the name of an entity. docs/format.md specifies it.
type turnEntry struct {
	Process string `json:"process"`
	// Holder is random text that identifies one turn.
	Holder string `json:"holder"`
	// Renewals makes the value change while its holder lives.
	Renewals int    `json:"renewals"`
	Reads    keySet `json:"reads"`
}

// observedTurn is an entry as it was read. It does not change once it is in sharedTurns.observed.
type observedTurn struct {
	turnEntry
	value []byte
	// unchanged is the check that the entry is still like this.
	unchanged stores.Check
	// The entry had this value from firstRead at the latest, until lastRead at the earliest.
	firstRead, lastRead time.Time
}

func newSharedTurns(store stores.Store, space string) *sharedTurns {
	return &sharedTurns{
		store:    store,
		caps:     store.Capabilities(),
		space:    space,
		process:  rand.Text(),
		observed: map[string]*observedTurn{},
	}
}

// entityOf returns the entity whose records or index a space holds. It returns "" for
// the spaces of kvmap's own bookkeeping, whose names begin with a dollar sign.
func entityOf(space string) string {
	entity, _, _ := strings.Cut(space, "$")
	return entity
}

func turnKey(entity string) []byte { return tuple.AppendString(nil, []byte(entity)) }

// noTurnCheck returns the check that nobody holds an entity's turn.
func (s *sharedTurns) noTurnCheck(entity string) stores.Check {
	return stores.Check{Kind: stores.Absent, Space: s.space, Key: turnKey(entity)}
}

// commit is the store's Commit, except that it first waits for the turns of other
// processes that b would disturb. Where there are none, it takes no extra round trip.
func (s *sharedTurns) commit(ctx context.Context, b *stores.Batch) error {
	entities := writtenEntities(b)
	if guarded := s.withTurnChecks(b, entities); guarded != nil {
		err := s.store.Commit(ctx, guarded)
		failed, refused := errors.AsType[*stores.CheckError](err)
		if !refused || failed.Index < len(b.Checks) {
			return err
		}
		// One of the added checks failed, so a turn has begun, changed or ended.
		if err := s.refresh(ctx, entities); err != nil {
			return err
		}
	}
	writes := writesOf(b)
	err := s.wait(ctx, entities, func(turn *observedTurn) bool { return s.blocksWrites(turn, writes) })
	if err != nil {
		return err
	}
	// This commit does not check the turns, which have just been read. Otherwise a series
	// of turns on other keys could make it fail without end.
	return s.store.Commit(ctx, b)
}

func writtenEntities(b *stores.Batch) []string {
	var entities []string
	for i := range b.Writes {
		entity := entityOf(b.Writes[i].Space)
		if entity != "" && !slices.Contains(entities, entity) {
			entities = append(entities, entity)
		}
	}
	return entities
}

// blocksWrites reports whether writes have to wait for a turn. A turn of this process
// never blocks them here, since the conflictQueue has dealt with it.
func (s *sharedTurns) blocksWrites(turn *observedTurn, writes keySet) bool {
	return turn.Process != s.process && writes.overlaps(turn.Reads)
}

// withTurnChecks returns b with added checks that the turns of entities are as last
// read. It returns nil if b has to wait for one of them, and b itself if the checks
// would take it past the store's limits.
func (s *sharedTurns) withTurnChecks(b *stores.Batch, entities []string) *stores.Batch {
	guarded := &stores.Batch{Checks: slices.Clip(b.Checks), Writes: b.Writes, Appends: b.Appends}
	for _, entity := range entities {
		turn := s.recentTurn(entity)
		switch {
		case turn == nil:
			guarded.Checks = append(guarded.Checks, s.noTurnCheck(entity))
		case s.blocksWrites(turn, writesOf(b)):
			return nil
		default:
			guarded.Checks = append(guarded.Checks, turn.unchanged)
		}
	}
	if s.caps.Admit(guarded) != nil {
		return b
	}
	return guarded
}

// recentTurn returns an entity's turn, or nil if it has probably ended since it was read.
func (s *sharedTurns) recentTurn(entity string) *observedTurn {
	s.mu.Lock()
	defer s.mu.Unlock()
	turn := s.observed[entity]
	if turn == nil || time.Since(turn.lastRead) >= turnLease/2 {
		return nil
	}
	return turn
}

// findObserved returns the first observed turn of entities that matches, or nil.
func (s *sharedTurns) findObserved(entities []string, match func(*observedTurn) bool) *observedTurn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entity := range entities {
		if turn := s.observed[entity]; turn != nil && match(turn) {
			return turn
		}
	}
	return nil
}

// wait polls the turns of entities until none of them blocks the caller.
func (s *sharedTurns) wait(ctx context.Context, entities []string, blocks func(*observedTurn) bool) error {
	pause := shortestPoll
	for {
		turn := s.findObserved(entities, blocks)
		if turn == nil {
			return nil
		}
		if err := Sleep(ctx, pause/2+mathrand.N(pause/2)); err != nil {
			return err
		}
		pause = min(2*pause, longestPoll)
		if s.findObserved(entities, blocks) != turn {
			continue // another waiter has read it meanwhile
		}
		if err := s.refresh(ctx, entities); err != nil {
			return err
		}
	}
}

// refresh reads the turns of entities into observed, and deletes those that have expired.
func (s *sharedTurns) refresh(ctx context.Context, entities []string) error {
	turns, err := s.fetch(ctx, entities)
	if err != nil {
		return err
	}
	for i, turn := range turns {
		if turn == nil {
			s.forget(entities[i])
			continue
		}
		if expired := s.observe(entities[i], turn); !expired {
			continue
		}
		// If this fails, the next commit finds the entry, and waits for it to expire again.
		removal := stores.Write{Space: s.space, Key: turn.unchanged.Key, Delete: true}
		_ = s.store.Commit(ctx, &stores.Batch{Checks: []stores.Check{turn.unchanged}, Writes: []stores.Write{removal}})
		s.forget(entities[i])
	}
	return nil
}

// fetch returns the turn of each entity, or nil where there is none.
func (s *sharedTurns) fetch(ctx context.Context, entities []string) ([]*observedTurn, error) {
	keys := make([]stores.Key, len(entities))
	for i, entity := range entities {
		keys[i] = stores.Key{Space: s.space, Bytes: turnKey(entity), Stamp: true}
	}
	turns := make([]*observedTurn, len(entities))
	sent := time.Now()
	err := s.store.Get(ctx, keys, func(i int, e stores.Entry) error {
		turns[i] = &observedTurn{
			value:     bytes.Clone(e.Value),
			unchanged: stores.Check{Kind: stores.Unchanged, Space: s.space, Key: keys[i].Bytes, Stamp: e.Stamp},
			firstRead: time.Now(),
			lastRead:  sent,
		}
		_ = json.Unmarshal(e.Value, &turns[i].turnEntry) // a damaged entry expires like any other
		return nil
	})
	if err != nil {
		return nil, err
	}
	return turns, nil
}

// observe records a turn that was just read, and reports whether it has gone
// unrenewed for a whole lease.
func (s *sharedTurns) observe(entity string, turn *observedTurn) (expired bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before := s.observed[entity]; before != nil && bytes.Equal(before.value, turn.value) {
		turn.firstRead = before.firstRead
	}
	s.observed[entity] = turn
	return turn.lastRead.Sub(turn.firstRead) >= turnLease
}

func (s *sharedTurns) forget(entity string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.observed, entity)
}
