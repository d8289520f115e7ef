package txn

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// heldTurn is a turn among processes that a run of this process holds: an entry in
// the store for each entity that it reads, and a goroutine that renews them.
type heldTurn struct {
	shared *sharedTurns
	// entities are the keys of entries, sorted.
	entities []string
	entries  map[string]*turnEntry
	// Closing stop asks the goroutine to remove the entries. It closes stopped once it has tried.
	stop, stopped chan struct{}
}

// acquire takes the turn on what r reads. The turn lasts until it is released, or r is.
//
// If another transaction holds it for overlapping keys, acquire waits. If that one
// holds it for other keys, acquire gives up, unless waitForAny is set. It returns nil
// if it gives up or fails, as on a read-only store. The run then goes on without a turn.
func (s *sharedTurns) acquire(ctx context.Context, r *reservation, waitForAny bool) *heldTurn {
	h := s.newHeldTurn(r.reads)
	if len(h.entities) == 0 {
		return nil
	}
	worthWaitingFor := func(turn *observedTurn) bool {
		return waitForAny || r.reads.overlaps(turn.Reads) || r.writes.overlaps(turn.Reads)
	}
	for range MaxRuns {
		err := h.create(ctx)
		// Entries that may have been stored are treated as held, so that they are removed.
		if err == nil || errors.Is(err, stores.ErrUnknownOutcome) {
			go h.keepAlive(context.WithoutCancel(ctx), r.released)
			return h
		}
		if !errors.Is(err, stores.ErrConflict) {
			return nil
		}
		if err := s.refresh(ctx, h.entities); err != nil {
			return nil
		}
		if s.findObserved(h.entities, func(turn *observedTurn) bool { return !worthWaitingFor(turn) }) != nil {
			return nil
		}
		if err := s.wait(ctx, h.entities, worthWaitingFor); err != nil {
			return nil
		}
	}
	return nil
}

// newHeldTurn prepares the entries for some reads. It stores nothing.
func (s *sharedTurns) newHeldTurn(reads keySet) *heldTurn {
	h := &heldTurn{shared: s, entries: map[string]*turnEntry{}, stop: make(chan struct{}), stopped: make(chan struct{})}
	holder := rand.Text()
	for space, spans := range reads {
		entity := entityOf(space)
		if entity == "" {
			continue
		}
		if h.entries[entity] == nil {
			h.entries[entity] = &turnEntry{Process: s.process, Holder: holder, Reads: keySet{}}
		}
		h.entries[entity].Reads[space] = coarsen(spans)
	}
	h.entities = slices.Sorted(maps.Keys(h.entries))
	return h
}

// create stores all the entries or none. So nobody holds one turn while waiting for
// another, and there can be no deadlock.
func (h *heldTurn) create(ctx context.Context) error {
	var b stores.Batch
	for _, entity := range h.entities {
		b.Checks = append(b.Checks, h.shared.noTurnCheck(entity))
		b.Writes = append(b.Writes, h.renewal(entity))
	}
	return h.shared.store.Commit(ctx, &b)
}

// renewal returns the write that stores an entity's entry with a new value.
func (h *heldTurn) renewal(entity string) stores.Write {
	entry := h.entries[entity]
	entry.Renewals++
	value, _ := json.Marshal(entry) // strings, numbers and bytes always encode
	return stores.Write{Space: h.shared.space, Key: turnKey(entity), Value: value}
}

// removal returns the write that deletes an entity's entry, and forgets having observed it.
func (h *heldTurn) removal(entity string) stores.Write {
	h.shared.forget(entity)
	return stores.Write{Space: h.shared.space, Key: turnKey(entity), Delete: true}
}

// keepAlive renews the entries until the turn is over, and then removes them.
func (h *heldTurn) keepAlive(ctx context.Context, reservationReleased <-chan struct{}) {
	defer close(h.stopped)
	defer h.updateEntries(ctx, h.removal)
	renew := time.Tick(turnLease / 4)
	for {
		select {
		case <-renew:
			h.updateEntries(ctx, h.renewal)
		case <-reservationReleased:
			return
		case <-h.stop:
			return
		}
	}
}

// updateEntries applies a write to each entry that still belongs to this turn. It
// only reports failures, since the worst that follows is that the entries expire.
func (h *heldTurn) updateEntries(ctx context.Context, write func(entity string) stores.Write) {
	ctx, cancel := context.WithTimeout(ctx, turnLease)
	defer cancel()
	turns, err := h.shared.fetch(ctx, h.entities)
	if err != nil {
		h.shared.report(err)
		return
	}
	var b stores.Batch
	for i, entity := range h.entities {
		if turns[i] != nil && turns[i].Holder == h.entries[entity].Holder {
			b.Checks = append(b.Checks, turns[i].unchanged)
			b.Writes = append(b.Writes, write(entity))
		}
	}
	if len(b.Writes) > 0 {
		h.shared.report(h.shared.store.Commit(ctx, &b))
	}
}

// release ends the turn. It waits for the entries to be removed, unless ctx ends, so
// that a program which exits next leaves none behind.
func (h *heldTurn) release(ctx context.Context) {
	close(h.stop)
	select {
	case <-h.stopped:
	case <-ctx.Done():
	}
}

// report passes on a failure in the background. A check fails when another has taken the turn over.
func (s *sharedTurns) report(err error) {
	var taken *stores.CheckError
	if err != nil && s.onFailure != nil && !errors.As(err, &taken) && !errors.Is(err, stores.ErrClosed) {
		s.onFailure(err)
	}
}
