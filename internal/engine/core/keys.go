package core

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/errs"
)

// KeyAttempts is how often a write generates keys before it gives up.
const KeyAttempts = 10

// errGeneratedKeyTaken says that another process has used a generated key explicitly.
var errGeneratedKeyTaken = errs.New(errs.ErrConflict, "each generated key was already taken")

// keyRequest is what the mutations of one entity ask of its counter.
type keyRequest struct {
	counter *autokey.Counter
	// keyless need a key, which must be none of explicit.
	keyless  []*Mutation
	explicit []uint64
}

// AssignKeys sets each mutation's Key from its value. Where that is zero and tagged
// auto, it generates one, puts it in the value, and sets Expect to UnusedKey. After
// the commit, the entity's counter passes the other keys.
//
// A generated key is for one call of the function that [Tx.Write] runs, so make the
// mutations inside that.
func (w *Writer) AssignKeys(ctx context.Context, mutations ...*Mutation) error {
	if w.keyed == nil {
		w.keyed = slices.Clip(mutations) // the usual single call needs no copy
	} else {
		w.keyed = append(w.keyed, mutations...)
	}
	var requests []keyRequest
	for _, m := range mutations {
		if err := w.bind(ctx, m); err != nil {
			return err
		}
		if _, err := w.ReadKey(m); err != nil {
			return err
		}
		if m.Schema.Auto {
			requests = addToRequests(requests, m)
		}
	}
	for _, request := range requests {
		if len(request.keyless) == 0 {
			continue
		}
		if err := w.generateKeys(ctx, request); err != nil {
			return errs.InRecord(request.keyless[0].Schema.Name, nil, err)
		}
	}
	return nil
}

func addToRequests(requests []keyRequest, m *Mutation) []keyRequest {
	counter := m.Entity.Counter()
	i := slices.IndexFunc(requests, func(r keyRequest) bool { return r.counter == counter })
	if i < 0 {
		i = len(requests)
		requests = append(requests, keyRequest{counter: counter})
	}
	s := m.Schema
	if m.Value.NeedsAutoKey(s, m.Key) {
		requests[i].keyless = append(requests[i].keyless, m)
	} else if autokey.Counts(s.Layout) {
		requests[i].explicit = append(requests[i].explicit, autokey.Number(m.Key))
	}
	return requests
}

// ReadKey sets a mutation's Key from its value again, and reports whether that changed it.
func (w *Writer) ReadKey(m *Mutation) (changed bool, err error) {
	w.key, err = m.Value.AppendKey(w.key[:0], &w.scratch, m.Schema)
	if err != nil || bytes.Equal(w.key, m.Key) {
		return false, err
	}
	m.Key = w.tx.CopyBytes(w.key)
	return true, nil
}

func (w *Writer) generateKeys(ctx context.Context, request keyRequest) error {
	number, err := w.takeNumbers(ctx, request)
	if err != nil {
		return err
	}
	var value []byte
	for _, m := range request.keyless {
		value, err = autokey.Append(value[:0], m.Schema.Layout, number)
		if err != nil {
			return err
		}
		number++
		if err := w.setKey(m, value); err != nil {
			return err
		}
		m.Expect = UnusedKey
	}
	return nil
}

// takeNumbers returns the first of the integers for a request, or 0 if its keys are UUIDs.
func (w *Writer) takeNumbers(ctx context.Context, request keyRequest) (uint64, error) {
	s := request.keyless[0].Schema
	if !autokey.Counts(s.Layout) {
		return 0, nil
	}
	// The transaction's earlier explicit keys have not raised the counter yet.
	earlier := w.tx.explicitKeys.Highest(request.counter)
	var past uint64
	if w.retrying {
		past = earlier
	}
	return request.counter.Take(ctx, s, uint64(len(request.keyless)), past, append(request.explicit, earlier))
}

// setKey puts a msgpack value in the key field of a mutation's value.
func (w *Writer) setKey(m *Mutation, value []byte) error {
	undo, err := m.Value.SetKey(m.Schema, value)
	if err != nil {
		return err
	}
	if undo != nil {
		w.tx.Remember(m.Value.pointer, Edit{Undo: undo, KeepIfUnknown: true})
	}
	_, err = w.ReadKey(m)
	return err
}

// explicitKeysOf returns the highest keys of the mutations that were not generated.
func explicitKeysOf(mutations []*Mutation) (keys autokey.Explicit) {
	for _, m := range slices.Backward(mutations) { // keys mostly ascend, so the last wins at once
		if m.Schema.Auto && m.Expect != UnusedKey {
			keys = keys.With(m.Entity.Counter(), m.Schema, m.Key)
		}
	}
	return keys
}

// noteExplicitKeys arranges for the counters to pass the writer's explicit keys, if
// the transaction commits them.
func (w *Writer) noteExplicitKeys(ctx context.Context) error {
	keys := explicitKeysOf(w.keyed)
	if len(keys) == 0 {
		return nil
	}
	tx := w.tx
	before := tx.explicitKeys
	tx.OnFailure(func() { tx.explicitKeys = before })
	tx.explicitKeys = before.Union(keys)
	return keys.Withhold(ctx)
}
