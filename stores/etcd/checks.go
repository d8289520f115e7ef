package etcd

import (
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// findings are what the refused tries of a commit have shown.
type findings struct {
	// corpses holds the revision of the expired entry that an Absent check passes
	// over, and lastDeath the latest expiry among them.
	corpses   map[int]int64
	lastDeath int64
	noHorizon bool

	// verified has the range checks that held although their space had a delete.
	verified  map[int]verifiedRange
	recounts  int
	noListing bool
}

// conditions are a batch's checks as comparisons. etcd does not say which
// comparison failed, so each comes with a read that shows it.
type conditions struct {
	*findings
	keys   keyspace
	now    expiry.Clock
	checks []stores.Check

	compares []*pb.Compare
	probes   []*pb.RequestOp
	// places holds each check's comparison, and deletes each space's for its
	// key "deleted".
	places  []int
	deletes map[string]int

	hasRange bool
	// required is the keys of the listed ranges.
	required [][]byte
	// suspects is set by blame.
	suspects []suspectRange

	// firstDeath is the earliest expiry under the checks' stamps, or 0. With
	// guarded, the last comparison is that of the horizon with it.
	firstDeath int64
	guarded    bool
}

// newConditions takes the checks up to the first whose stamp shows it to fail.
func newConditions(keys keyspace, checks []stores.Check, learnt *findings) *conditions {
	c := &conditions{findings: learnt, keys: keys, now: clock(), deletes: map[string]int{}}
	for i := range checks {
		check := &checks[i]
		revision, expires := splitStamp(check.Stamp)
		if check.Kind >= stores.Unchanged && (revision <= 0 || c.now.Passed(expires)) {
			break
		}
		if check.Kind >= stores.Unchanged && expires != 0 && (c.firstDeath == 0 || expires < c.firstDeath) {
			c.firstDeath = expires
		}
		c.checks = checks[:i+1]
		c.places = append(c.places, len(c.compares))
		key := keys.entry(check.Space, check.Key)
		switch check.Kind {
		case stores.Absent:
			c.add(revisedBy(key, nil, c.corpses[i]), &pb.RangeRequest{Key: key})
		case stores.Present:
			c.add(&pb.Compare{
				Key: key, Target: pb.Compare_VALUE, Result: pb.Compare_GREATER,
				TargetUnion: &pb.Compare_Value{Value: liveAbove(int64(c.now))},
			}, &pb.RangeRequest{Key: key})
		case stores.Unchanged:
			c.add(&pb.Compare{
				Key: key, Target: pb.Compare_MOD, Result: pb.Compare_EQUAL,
				TargetUnion: &pb.Compare_ModRevision{ModRevision: revision},
			}, &pb.RangeRequest{Key: key, KeysOnly: true})
		case stores.RangeUnchanged:
			c.addRange(i)
		}
	}
	return c
}

func (c *conditions) add(compare *pb.Compare, probe *pb.RangeRequest) {
	c.compares, c.probes = append(c.compares, compare), append(c.probes, rangeOp(probe))
}

// addHorizon is for a commit that writes.
func (c *conditions) addHorizon() {
	c.guarded = c.firstDeath != 0 && !c.noHorizon
	if c.guarded {
		c.add(c.keys.horizonIs(pb.Compare_LESS, c.firstDeath), &pb.RangeRequest{Key: c.keys.horizon()})
	}
}

// takenForPast returns what a commit must raise the horizon to, or 0. A range's
// stamp does not say which expired entries the scan passed over. An entry that
// expires needs only that there is a horizon to compare with.
func (c *conditions) takenForPast(writes []stores.Write) int64 {
	switch {
	case c.hasRange:
		return int64(c.now)
	case slices.ContainsFunc(writes, func(w stores.Write) bool { return w.Expires != 0 }):
		return max(c.lastDeath, 1)
	}
	return c.lastDeath
}

// revisedBy holds if no key in the range was written after the revision.
func revisedBy(from, to []byte, revision int64) *pb.Compare {
	return &pb.Compare{
		Key: from, RangeEnd: to, Target: pb.Compare_MOD, Result: pb.Compare_LESS,
		TargetUnion: &pb.Compare_ModRevision{ModRevision: revision + 1},
	}
}

// revisionOf returns the latest revision at which a range check is known to hold.
func (c *conditions) revisionOf(i int) int64 {
	scanned, _ := splitStamp(c.checks[i].Stamp)
	return max(scanned, c.verified[i].revision)
}

func (c *conditions) addRange(i int) {
	check := &c.checks[i]
	revision := c.revisionOf(i)
	c.hasRange = true
	from, to := c.keys.bounds(check.Space, check.Key, check.End)
	c.add(revisedBy(from, to, revision), &pb.RangeRequest{Key: from, RangeEnd: to, MinModRevision: revision + 1, Limit: 1, KeysOnly: true})
	if verified := c.verified[i]; verified.listed {
		c.required = append(c.required, verified.keys...)
		return
	}

	deleted := c.keys.deleted(check.Space)
	compare := revisedBy(deleted, nil, revision)
	if place, ok := c.deletes[check.Space]; !ok {
		c.deletes[check.Space] = len(c.compares)
		c.add(compare, &pb.RangeRequest{Key: deleted})
	} else if compare.GetModRevision() < c.compares[place].GetModRevision() {
		c.compares[place] = compare
	}
}

// blame returns the error for the first check that the probes show to fail. It
// returns nil if it has added to the findings, or to the suspects, all that was in
// the way. Either way, the suspects come first, and may turn out to fail.
func (c *conditions) blame(probed []*pb.ResponseOp) error {
	retry := false
	var horizon int64
	if c.guarded {
		horizon = decodeHorizon(probed[len(probed)-1].GetResponseRange())
		c.noHorizon = horizon == 0
		retry = horizon == 0
	}
	for i := range c.checks {
		check := &c.checks[i]
		revision, expires := splitStamp(check.Stamp)
		found := probed[c.places[i]].GetResponseRange()
		var holds bool
		switch check.Kind {
		case stores.Absent, stores.Present:
			live, death, err := c.live(check.Space, found)
			if err != nil {
				return err
			}
			holds = live == (check.Kind == stores.Present)
			if holds && !live && latest(found) > c.corpses[i] {
				c.corpses[i], c.lastDeath, retry = latest(found), max(c.lastDeath, death), true
			}
		case stores.Unchanged:
			holds = latest(found) == revision
		case stores.RangeUnchanged:
			holds = latest(found) <= c.revisionOf(i)
			if holds && c.mayHaveLostKeys(i, probed) {
				c.suspects = append(c.suspects, suspectRange{check: i, count: found.Count})
			}
		}
		if holds && check.Kind >= stores.Unchanged && expires != 0 && expires <= horizon {
			if now := int64(clock()); expires-now > tolerableSkew {
				return c.keys.skewed(horizon - now)
			}
			holds = false
		}
		if !holds {
			return &stores.CheckError{Index: i}
		}
	}
	if !retry && len(c.suspects) == 0 {
		return errs.New(stores.ErrCorrupt, "etcd refused a commit whose checks all hold")
	}
	return nil
}

func (c *conditions) mayHaveLostKeys(i int, probed []*pb.ResponseOp) bool {
	if c.verified[i].listed {
		return true
	}
	mark := probed[c.deletes[c.checks[i].Space]].GetResponseRange()
	return latest(mark) > c.revisionOf(i)
}

func (c *conditions) live(space string, found *pb.RangeResponse) (live bool, expires int64, err error) {
	if len(found.Kvs) == 0 {
		return false, 0, nil
	}
	e, err := c.keys.decode(space, found.Kvs[0])
	return !c.now.Passed(e.Expires), e.Expires, err
}

// latest returns the revision of the key that a probe found, or 0.
func latest(found *pb.RangeResponse) int64 {
	if len(found.Kvs) == 0 {
		return 0
	}
	return found.Kvs[0].ModRevision
}
