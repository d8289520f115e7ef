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

// heldTurn is the entries that one run has in sharedTurns.
type heldTurn struct {
	*sharedTurns
	entities []string
	entries  map[string]*turnEntry
	// ending asks for the entries to be removed, and ended says that this was tried.
	ending, ended chan struct{}
}

// take gets the turn on what a claim reads, until it is released or the claim
// yields. It waits for a turn that is held, unless that is on other keys and
// insist is not set. It returns nil if it has none, as on a read-only store.
func (s *sharedTurns) take(ctx context.Context, c *claim, insist bool) *heldTurn {
	h := s.newHeldTurn(c.reads)
	inTheWay := func(turn *knownTurn) bool {
		return insist || c.reads.overlaps(turn.Reads) || c.writes.overlaps(turn.Reads)
	}
	for attempt := 0; attempt < MaxRuns && len(h.entities) > 0; attempt++ {
		err := h.create(ctx)
		if err == nil || errors.Is(err, stores.ErrUnknownOutcome) {
			go h.keep(context.WithoutCancel(ctx), c.yielded)
			return h
		}
		if !errors.Is(err, stores.ErrConflict) || s.read(ctx, h.entities) != nil {
			return nil
		}
		if s.find(h.entities, func(turn *knownTurn) bool { return !inTheWay(turn) }) != nil {
			return nil
		}
		if s.await(ctx, h.entities, inTheWay) != nil {
			return nil
		}
	}
	return nil
}

func (s *sharedTurns) newHeldTurn(reads keySet) *heldTurn {
	h := &heldTurn{sharedTurns: s, entries: map[string]*turnEntry{}, ending: make(chan struct{}), ended: make(chan struct{})}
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

// create stores all the entries or none, so a holder never waits for another.
func (h *heldTurn) create(ctx context.Context) error {
	var b stores.Batch
	for _, entity := range h.entities {
		b.Checks = append(b.Checks, h.absent(entity))
		b.Writes = append(b.Writes, h.renewal(entity))
	}
	return h.store.Commit(ctx, &b)
}

func (h *heldTurn) renewal(entity string) stores.Write {
	entry := h.entries[entity]
	entry.Renewals++
	value, _ := json.Marshal(entry) // strings, numbers and bytes always encode
	return stores.Write{Space: h.space, Key: turnKey(entity), Value: value}
}

func (h *heldTurn) removal(entity string) stores.Write {
	h.remember(entity, nil)
	return stores.Write{Space: h.space, Key: turnKey(entity), Delete: true}
}

// keep renews the entries until the turn is over, and then removes them.
func (h *heldTurn) keep(ctx context.Context, yielded <-chan struct{}) {
	defer close(h.ended)
	defer h.rewrite(ctx, h.removal)
	for renew := time.Tick(turnLease / 4); ; {
		select {
		case <-renew:
			h.rewrite(ctx, h.renewal)
		case <-yielded:
			return
		case <-h.ending:
			return
		}
	}
}

// rewrite changes those of the entries that are still this turn's. If it fails,
// the worst that follows is that they lapse.
func (h *heldTurn) rewrite(ctx context.Context, change func(entity string) stores.Write) {
	ctx, cancel := context.WithTimeout(ctx, turnLease)
	defer cancel()
	turns, err := h.fetch(ctx, h.entities)
	if err != nil {
		return
	}
	var b stores.Batch
	for i, entity := range h.entities {
		if turns[i] != nil && turns[i].Holder == h.entries[entity].Holder {
			b.Checks = append(b.Checks, turns[i].unchanged)
			b.Writes = append(b.Writes, change(entity))
		}
	}
	if len(b.Writes) > 0 {
		_ = h.store.Commit(ctx, &b)
	}
}

// release ends the turn. It waits for that, unless ctx ends, so that a program
// which exits next leaves no entry behind.
func (h *heldTurn) release(ctx context.Context) {
	close(h.ending)
	select {
	case <-h.ended:
	case <-ctx.Done():
	}
}
