package etcd

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/expiry"
)

// conditions are a batch's checks as comparisons. etcd does not say which
// comparison failed, so each comes with a read that shows it.
type conditions struct {
	keys   keyspace
	now    expiry.Clock
	checks []stores.Check

	compares []*pb.Compare
	probes   []*pb.RequestOp
	// places holds each check's comparison, and deletes each space's for its
	// key "deleted".
	places  []int
	deletes map[string]int
}

// newConditions takes the checks up to the first whose stamp shows it to fail.
// An Absent check passes over the expired entry that corpses holds the revision of.
func newConditions(keys keyspace, checks []stores.Check, corpses map[int]int64) *conditions {
	c := &conditions{keys: keys, now: clock(), deletes: map[string]int{}}
	for i := range checks {
		check := &checks[i]
		revision, expires := splitStamp(check.Stamp)
		if check.Kind >= stores.Unchanged && (revision <= 0 || c.now.Passed(expires)) {
			break
		}
		c.checks, c.places = checks[:i+1], append(c.places, len(c.compares))
		key := keys.entry(check.Space, check.Key)
		switch check.Kind {
		case stores.Absent:
			c.add(revisedBy(key, nil, corpses[i]), &pb.RangeRequest{Key: key})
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
			c.addRange(check, revision)
		}
	}
	return c
}

func (c *conditions) add(compare *pb.Compare, probe *pb.RangeRequest) {
	c.compares, c.probes = append(c.compares, compare), append(c.probes, rangeOp(probe))
}

// revisedBy holds if no key in the range was written after the revision.
func revisedBy(from, to []byte, revision int64) *pb.Compare {
	return &pb.Compare{
		Key: from, RangeEnd: to, Target: pb.Compare_MOD, Result: pb.Compare_LESS,
		TargetUnion: &pb.Compare_ModRevision{ModRevision: revision + 1},
	}
}

func (c *conditions) addRange(check *stores.Check, revision int64) {
	from, to := c.keys.bounds(check.Space, check.Key, check.End)
	c.add(revisedBy(from, to, revision), &pb.RangeRequest{Key: from, RangeEnd: to, MinModRevision: revision + 1, Limit: 1, KeysOnly: true})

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
// returns nil if only expired entries were in the way, and adds them to corpses.
func (c *conditions) blame(probed []*pb.ResponseOp, corpses map[int]int64) error {
	retry := false
	for i := range c.checks {
		check := &c.checks[i]
		revision, _ := splitStamp(check.Stamp)
		found := probed[c.places[i]].GetResponseRange()
		var holds bool
		switch check.Kind {
		case stores.Absent, stores.Present:
			live, err := c.live(check.Space, found)
			if err != nil {
				return err
			}
			if holds = live == (check.Kind == stores.Present); holds && !live && latest(found) > corpses[i] {
				corpses[i], retry = latest(found), true
			}
		case stores.Unchanged:
			holds = latest(found) == revision
		case stores.RangeUnchanged:
			holds = max(latest(found), latest(probed[c.deletes[check.Space]].GetResponseRange())) <= revision
		}
		if !holds {
			return &stores.CheckError{Index: i}
		}
	}
	if !retry {
		return errs.New(stores.ErrCorrupt, "etcd refused a commit whose checks all hold")
	}
	return nil
}

func (c *conditions) live(space string, found *pb.RangeResponse) (bool, error) {
	if len(found.Kvs) == 0 {
		return false, nil
	}
	e, err := c.keys.decode(space, found.Kvs[0])
	return !c.now.Passed(e.Expires), err
}

// latest returns the revision of the key that a probe found, or 0.
func latest(found *pb.RangeResponse) int64 {
	if len(found.Kvs) == 0 {
		return 0
	}
	return found.Kvs[0].ModRevision
}
