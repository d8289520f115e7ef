package commit

import (
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
	"github.com/kvmap/kvmap/stores/mongodb/internal/slots"
)

// target is what a batch demands of one entry, and does to it.
type target struct {
	id      string
	absent  bool
	present bool
	// unchanged demands revision, and implies present.
	unchanged bool
	revision  layout.Revision
	// write is nil if the entry is only checked.
	write   *stores.Write
	removes bool
}

// plan sorts the parts of a batch by how they are protected.
type plan struct {
	targets []target
	// guarded are the checks that need a notice, and shared those of stores.ReadMostlySpace.
	// Both are read in the transaction.
	guarded, shared []stores.Check
	// impossible says that the checks of one key contradict each other.
	impossible bool

	// claim is what the notices of others can keep the commit from.
	claim slots.Claim
	// notice is what the commit must keep others from, apart from removals.
	notice slots.Claim
	// removals are entries that others may be checking without a lock.
	removals []slots.Span
	newEpoch bool
}

func newPlan(b *stores.Batch, now expiry.Clock) *plan {
	p := &plan{targets: make([]target, 0, len(b.Writes)+len(b.Checks))}
	byID := make(map[string]*target, cap(p.targets))
	targetOf := func(space string, key []byte) *target {
		id := layout.ID(space, key)
		if byID[id] == nil {
			p.targets = append(p.targets, target{id: id})
			byID[id] = &p.targets[len(p.targets)-1]
		}
		return byID[id]
	}
	for i := range b.Writes {
		w := &b.Writes[i]
		p.addWrite(targetOf(w.Space, w.Key), w, now)
	}
	for _, a := range b.Appends {
		p.claim.Writes = append(p.claim.Writes, slots.Point(a.Log, []byte(stores.LogEndKey)))
	}
	for _, c := range b.Checks {
		switch {
		case c.Kind == stores.RangeUnchanged:
			p.guarded = append(p.guarded, c)
			p.notice.Reads = append(p.notice.Reads, slots.Span{Space: c.Space, Start: c.Key, End: c.End})
		case !layout.Storable(c.Space, c.Key):
			p.impossible = p.impossible || c.Kind != stores.Absent
		case mayBeLogEnd(&c):
			p.guarded = append(p.guarded, c)
			p.notice.Reads = append(p.notice.Reads, slots.Point(c.Space, c.Key))
		case c.Space == stores.ReadMostlySpace:
			p.shared = append(p.shared, c)
			p.claim.Reads = append(p.claim.Reads, slots.Point(c.Space, c.Key))
		default:
			p.addCheck(targetOf(c.Space, c.Key), &c)
		}
	}
	return p
}

func mayBeLogEnd(c *stores.Check) bool { return string(c.Key) == stores.LogEndKey }

func (p *plan) addWrite(t *target, w *stores.Write, now expiry.Clock) {
	t.write = w
	t.removes = w.Delete || now.Passed(w.Expires)
	key := slots.Point(w.Space, w.Key)
	p.claim.Writes = append(p.claim.Writes, key)
	switch {
	case w.Space == stores.ReadMostlySpace:
		p.notice.Writes = append(p.notice.Writes, key)
		p.newEpoch = true
	case t.removes:
		p.removals = append(p.removals, key)
	}
}

func (p *plan) addCheck(t *target, c *stores.Check) {
	switch c.Kind {
	case stores.Absent:
		t.absent = true
	case stores.Present:
		t.present = true
		if t.write == nil {
			p.claim.Reads = append(p.claim.Reads, slots.Point(c.Space, c.Key))
		}
	default:
		revision := layout.RevisionOf(c.Stamp)
		p.impossible = p.impossible || revision.Stamp() != c.Stamp || t.unchanged && t.revision != revision
		t.present = true
		t.unchanged = true
		t.revision = revision
	}
	p.impossible = p.impossible || t.absent && t.present
}

func factOf(c *stores.Check) slots.Fact {
	return slots.Fact{Key: string(c.Key), Kind: c.Kind, Stamp: c.Stamp}
}
