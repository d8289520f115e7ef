package dump

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

// Without a snapshot, an export can have a record without its target, or one unique value
// twice, and then cannot be imported. So the entities with such rules are read again at
// the end, and must not have changed.

var errOvertaken = errs.New(errs.ErrConflict, "it was written during the export, and the store gave no snapshot, "+
	"so the export may break its references or unique indexes: stop the writers, and export again")

// clockSkew is how long before its time the store may expire a record.
const clockSkew = 2 * time.Second

// digests has a digest of each entity that must not change.
type digests map[*untyped.Entity]*digest

func newDigests(chosen untyped.Catalog) digests {
	watched := digests{}
	if len(chosen) == 0 || chosen.DB().IsSnapshot() {
		return watched
	}
	var targets []string
	for _, e := range chosen {
		targets = append(targets, e.EnforcedTargets()...)
	}
	for _, e := range chosen {
		hasUnique := slices.ContainsFunc(e.Indexes, func(x catalog.Index) bool { return x.Unique })
		if hasUnique || len(e.EnforcedTargets()) > 0 || slices.Contains(targets, e.Name) {
			watched[e] = newDigest(maphash.MakeSeed())
		}
	}
	return watched
}

func (all digests) add(e *untyped.Entity, d untyped.Document) {
	if watched := all[e]; watched != nil {
		watched.add(d)
	}
}

// requireUnchanged returns ErrConflict if an entity no longer has the records that were added.
func (all digests) requireUnchanged(ctx context.Context) error {
	for e, exported := range all {
		current := newDigest(exported.seed)
		err := e.Each(ctx, func(d untyped.Document) error {
			current.add(d)
			return nil
		})
		if err != nil {
			return err
		}
		horizon := time.Now().Add(clockSkew).Unix()
		exported.dropExpiring(horizon)
		current.dropExpiring(horizon)
		if !maps.Equal(exported.sums, current.sums) {
			return errs.InRecord(e.Name, nil, errOvertaken)
		}
	}
	return nil
}

// digest stands for a set of records.
type digest struct {
	seed maphash.Seed
	// sums adds up their hashes by the second in which they expire, or under 0.
	sums map[int64]uint64
}

func newDigest(seed maphash.Seed) *digest { return &digest{seed: seed, sums: map[int64]uint64{}} }

func (d *digest) add(record untyped.Document) {
	var h maphash.Hash
	h.SetSeed(d.seed)
	_, _ = h.Write(record.Key) // it never fails
	_, _ = h.Write(record.Value)
	d.sums[time.UnixMilli(record.Expires).Unix()] += h.Sum64()
}

// dropExpiring leaves out the records that expire up to a second, since expiry is no write.
func (d *digest) dropExpiring(upTo int64) {
	maps.DeleteFunc(d.sums, func(second int64, _ uint64) bool { return second != 0 && second <= upTo })
}
