package engine

import (
	"context"

	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/shape"
	"github.com/kvmap/kvmap/internal/tuple"
)

// keyNeeds is what a write asks of an entity's counter.
type keyNeeds struct {
	fit     *fit
	highest uint64 // of the explicit keys
	blank   []*node
}

// assignKeys reads the nodes' keys, and generates those that are auto and zero.
func (s *saver) assignKeys(ctx context.Context) error {
	for i := range s.nodes {
		n := &s.nodes[i]
		if _, err := s.readKey(n); err != nil {
			return err
		}
		if !n.fit.Auto {
			continue
		}
		if s.counters == nil {
			s.counters = map[*table]*keyNeeds{}
		}
		if s.counters[n.binding.table] == nil {
			s.counters[n.binding.table] = &keyNeeds{fit: n.fit}
		}
		if of := s.counters[n.binding.table]; n.fit.model.Entity.Auto && n.fit.zeroKey.is(n.key) {
			of.blank = append(of.blank, n)
		} else if n.fit.key.Type.Kind.Integer() {
			of.highest = max(of.highest, positive(n.key))
		}
	}
	for t, of := range s.counters {
		if len(of.blank) == 0 {
			continue
		}
		if err := s.generate(ctx, t, of.fit, of.highest, of.blank); err != nil {
			return errs.InRecord(of.fit.Name, nil, err)
		}
	}
	return nil
}

// raiseCounters moves the counters past the explicit keys. That cannot be undone,
// so it waits until the entities have been found valid.
func (s *saver) raiseCounters(ctx context.Context) error {
	for t, of := range s.counters {
		if len(of.blank) == 0 && of.highest > 0 {
			if _, err := t.counter.take(ctx, s.work.db, of.fit, of.highest, 0); err != nil {
				return errs.InRecord(of.fit.Name, nil, err)
			}
		}
	}
	return nil
}

// positive returns an integer key, or 0 if it is negative.
func positive(key []byte) uint64 {
	e, _, _ := tuple.Next(key)
	return e.Uint
}

func (s *saver) generate(ctx context.Context, t *table, f *fit, highest uint64, blank []*node) (err error) {
	kind, next := f.key.Type.Kind, uint64(0)
	if kind.Integer() {
		if next, err = t.counter.take(ctx, s.work.db, f, highest, uint64(len(blank))); err != nil {
			return err
		}
	}
	var value []byte
	for _, n := range blank {
		if kind.Integer() {
			value = msgp.AppendUint64(value[:0], next)
			next++
		} else if value, err = appendUUID(value[:0], kind); err != nil {
			return err
		}
		if err := s.set(n.fit.model.Key, n.p, value, false); err != nil {
			return err
		}
		if _, err := s.readKey(n); err != nil {
			return err
		}
		n.generated = true
	}
	return nil
}

func appendUUID(dst []byte, kind shape.Kind) ([]byte, error) {
	id, err := uuid.NewV7()
	if kind == shape.String {
		return msgp.AppendString(dst, id.String()), err
	}
	return msgp.AppendBytes(dst, id[:]), err
}
