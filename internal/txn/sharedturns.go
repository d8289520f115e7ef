package txn

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/stores"
)

// turnLease is how long a turn outlasts its last renewal. Each process measures
// that on its own monotonic clock, so their clocks need not agree.
const turnLease = time.Second

// The bounds of the pause between two reads of a turn that is being waited for.
const shortestPoll, longestPoll = time.Millisecond, 32 * time.Millisecond

// sharedTurns lets transactions take turns across the processes that share a store.
//
// One that keeps losing stores a turnEntry for each entity that it reads, for the
// length of one run. Every commit also checks that the entities it writes have
// none. If one has, the writer reads it, and waits if it would spoil that run.
//
// As within a process, turns only serve progress. A writer that ignores them, or
// one that lapses, costs the holder a rerun.
type sharedTurns struct {
	store stores.Store
	caps  stores.Capabilities
	space string
	// process tells this Runner's entries from those of others.
	process string

	mu sync.Mutex
	// known has the turns that were held when last read, by entity.
	known map[string]*knownTurn
}

// turnEntry is stored as JSON, under the name of an entity.
type turnEntry struct {
	Process string `json:"process"`
	Holder  string `json:"holder"`
	// Renewals makes the value change while its holder lives.
	Renewals int    `json:"renewals"`
	Reads    keySet `json:"reads"`
}

// knownTurn is an entry as it was read. It is immutable.
type knownTurn struct {
	turnEntry
	value []byte
	// unchanged is the check that the entry is still like this.
	unchanged stores.Check
	// The entry had this value from firstRead at the latest, until lastRead at the earliest.
	firstRead, lastRead time.Time
}

func newSharedTurns(store stores.Store, space string) *sharedTurns {
	return &sharedTurns{store: store, caps: store.Capabilities(), space: space, process: rand.Text(), known: map[string]*knownTurn{}}
}

func turnKey(entity string) []byte { return tuple.AppendString(nil, []byte(entity)) }

func (s *sharedTurns) absent(entity string) stores.Check {
	return stores.Check{Kind: stores.Absent, Space: s.space, Key: turnKey(entity)}
}

// commit is the store's Commit, once b would spoil the turn of no other process.
func (s *sharedTurns) commit(ctx context.Context, b *stores.Batch) error {
	entities := writtenEntities(b)
	if guarded := s.guard(b, entities); guarded != nil {
		err := s.store.Commit(ctx, guarded)
		failed, refused := errors.AsType[*stores.CheckError](err)
		if !refused || failed.Index < len(b.Checks) {
			return err
		}
		if err := s.read(ctx, entities); err != nil {
			return err
		}
	}
	writes := writesOf(b.Writes)
	err := s.await(ctx, entities, func(turn *knownTurn) bool { return s.spoils(writes, turn) })
	if err != nil {
		return err
	}
	// The turns have just been read. To check them again could fail without end,
	// where turns that are not in the way follow each other.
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

// spoils leaves this process's own turns to its queue.
func (s *sharedTurns) spoils(writes keySet, turn *knownTurn) bool {
	return turn.Process != s.process && writes.overlaps(turn.Reads)
}

// guard returns b with the checks that the turns of entities are as last read, or
// nil if b has to wait for one. The checks never take b past the store's limits.
func (s *sharedTurns) guard(b *stores.Batch, entities []string) *stores.Batch {
	guarded := &stores.Batch{Checks: slices.Clip(b.Checks), Writes: b.Writes}
	for _, entity := range entities {
		turn := s.recent(entity)
		switch {
		case turn == nil:
			guarded.Checks = append(guarded.Checks, s.absent(entity))
		case s.spoils(writesOf(b.Writes), turn):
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

// recent returns an entity's turn, unless it has probably ended since it was read.
func (s *sharedTurns) recent(entity string) *knownTurn {
	s.mu.Lock()
	defer s.mu.Unlock()
	turn := s.known[entity]
	if turn == nil || time.Since(turn.lastRead) >= turnLease/2 {
		return nil
	}
	return turn
}

// find returns one of the known turns of entities that matches, or nil.
func (s *sharedTurns) find(entities []string, match func(*knownTurn) bool) *knownTurn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entity := range entities {
		if turn := s.known[entity]; turn != nil && match(turn) {
			return turn
		}
	}
	return nil
}

// await returns once none of the known turns of entities is in the way.
func (s *sharedTurns) await(ctx context.Context, entities []string, inTheWay func(*knownTurn) bool) error {
	turn := s.find(entities, inTheWay)
	for pause := shortestPoll; turn != nil; pause = min(2*pause, longestPoll) {
		if err := sleep(ctx, pause/2+mathrand.N(pause/2)); err != nil {
			return err
		}
		if s.find(entities, inTheWay) == turn { // otherwise another waiter has read it meanwhile
			if err := s.read(ctx, entities); err != nil {
				return err
			}
		}
		turn = s.find(entities, inTheWay)
	}
	return nil
}

// read brings the known turns of entities up to date, and removes those that have lapsed.
func (s *sharedTurns) read(ctx context.Context, entities []string) error {
	turns, err := s.fetch(ctx, entities)
	if err != nil {
		return err
	}
	for i, turn := range turns {
		if lapsed := s.remember(entities[i], turn); !lapsed {
			continue
		}
		// If this fails, the next commit finds the entry, and it lapses again.
		removal := stores.Write{Space: s.space, Key: turn.unchanged.Key, Delete: true}
		_ = s.store.Commit(ctx, &stores.Batch{Checks: []stores.Check{turn.unchanged}, Writes: []stores.Write{removal}})
		s.remember(entities[i], nil)
	}
	return nil
}

// fetch returns the turn of each entity, or nil where there is none.
func (s *sharedTurns) fetch(ctx context.Context, entities []string) ([]*knownTurn, error) {
	keys := make([]stores.Key, len(entities))
	for i, entity := range entities {
		keys[i] = stores.Key{Space: s.space, Bytes: turnKey(entity), Stamp: true}
	}
	turns := make([]*knownTurn, len(entities))
	sent := time.Now()
	err := s.store.Get(ctx, keys, func(i int, e stores.Entry) error {
		unchanged := stores.Check{Kind: stores.Unchanged, Space: s.space, Key: keys[i].Bytes, Stamp: e.Stamp}
		turns[i] = &knownTurn{value: bytes.Clone(e.Value), unchanged: unchanged, firstRead: time.Now(), lastRead: sent}
		_ = json.Unmarshal(e.Value, &turns[i].turnEntry) // a damaged entry lapses like any other
		return nil
	})
	return turns, err
}

// remember notes what was read of an entity's turn, and reports whether that has lapsed.
func (s *sharedTurns) remember(entity string, turn *knownTurn) (lapsed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if turn == nil {
		delete(s.known, entity)
		return false
	}
	if before := s.known[entity]; before != nil && bytes.Equal(before.value, turn.value) {
		turn.firstRead = before.firstRead
	}
	s.known[entity] = turn
	return turn.lastRead.Sub(turn.firstRead) >= turnLease
}
