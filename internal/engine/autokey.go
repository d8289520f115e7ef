package engine

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// keyNeeds is what a write asks of an entity's counter.
type keyNeeds struct {
	fit      *fit
	explicit []uint64
	blank    []*node
}

// assignKeys reads the nodes' keys, and generates those that are auto and zero.
func (s *saver) assignKeys(ctx context.Context) error {
	needs := map[*table]*keyNeeds{}
	for i := range s.nodes {
		n := &s.nodes[i]
		if _, err := s.readKey(n); err != nil {
			return err
		}
		if !n.fit.Auto {
			continue
		}
		of := needs[n.binding.table]
		if of == nil {
			of = &keyNeeds{fit: n.fit}
			needs[n.binding.table] = of
		}
		if n.fit.model.Entity.Auto && n.fit.zeroKey.is(n.key) {
			of.blank = append(of.blank, n)
		} else if n.fit.key.Type.Kind.Integer() {
			of.explicit = append(of.explicit, positive(n.key))
		}
	}
	for t, of := range needs {
		if len(of.blank) == 0 {
			continue
		}
		if err := s.generate(ctx, t, of); err != nil {
			return errs.InRecord(of.fit.Name, nil, err)
		}
	}
	return nil
}

// takeKeys returns the first of a run of integer keys that meets none of the
// write's explicit ones. The write may yet be refused, so the counter passes
// only those that are in the way.
func (s *saver) takeKeys(ctx context.Context, t *table, of *keyNeeds) (uint64, error) {
	n := uint64(len(of.blank))
	written := s.work.explicit.highest(t)
	explicit := append([]uint64{written}, of.explicit...)
	slices.Sort(explicit)
	var past uint64
	if s.collided {
		past = written
	}
	for {
		first, err := t.counter.take(ctx, s.work.db, of.fit, past, n)
		if err != nil {
			return 0, err
		}
		past = lastWithin(explicit, first-1, n+firstBlock)
		if past < first {
			return first, nil
		}
	}
}

// lastWithin follows sorted keys from start while each is at most gap above the
// one before, and returns where that ends.
func lastWithin(keys []uint64, start, gap uint64) uint64 {
	last := start
	for _, key := range keys {
		if key > last && key-last <= gap {
			last = key
		}
	}
	return last
}

// positive returns an integer key, or 0 if it is negative.
func positive(key []byte) uint64 {
	e, _, _ := tuple.Next(key)
	return e.Uint
}

func (s *saver) generate(ctx context.Context, t *table, of *keyNeeds) (err error) {
	kind := of.fit.key.Type.Kind
	var next uint64
	if kind.Integer() {
		if next, err = s.takeKeys(ctx, t, of); err != nil {
			return err
		}
	}
	var value []byte
	for _, n := range of.blank {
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
