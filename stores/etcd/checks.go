package etcd

import (
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// retryState is what a commit has learnt from its attempts that etcd refused. Its maps are
// keyed by the index of a check in the batch.
type retryState struct {
	// expiredRevisions holds, for an Absent check, the revision of an entry that has expired but
	// is still in etcd. The next attempt accepts that entry as absent.
	expiredRevisions map[int]int64
	// latestExpiry is the latest expiry among those entries.
	latestExpiry int64
	// horizonMissing says that the horizon key does not exist, so it cannot be compared.
	horizonMissing bool
	// logExpiries holds the latest expiry in each log for which the commit's lease was too short.
	logExpiries map[string]int64

	// verified holds the range checks that held although their space had a delete.
	verified map[int]verifiedRange
	// recounts is how often ranges have been counted to verify them.
	recounts int
	// listingDisabled says that no attempt may require a range's keys one by one.
	listingDisabled bool
}

// conditions are a batch's checks as etcd comparisons, for one attempt. etcd does not say which
// comparison failed, so each has a read that runs on failure and shows the state that it saw.
type conditions struct {
	*retryState
	keys   keyspace
	now    expiry.Clock
	checks []stores.Check // those before the first that is known to fail

	compares     []*pb.Compare
	failureReads []*pb.RequestOp // one for each comparison
	// compareOfCheck holds the index in compares of each check's comparison.
	compareOfCheck []int
	// compareOfMarker holds, by space, the index of the comparison of its delete marker.
	compareOfMarker map[string]int

	hasRange bool
	// requiredKeys are the keys of the listed ranges, which must all still exist.
	requiredKeys [][]byte
	// suspects is set by findFailedCheck.
	suspects []suspectRange

	// earliestExpiry is the earliest expiry in the checks' stamps, or 0 if they have none.
	earliestExpiry int64
	// comparesHorizon says that the last comparison is that of the horizon with earliestExpiry.
	comparesHorizon bool
	// logLeases are those that have a comparison.
	logLeases []logLease
}

// newConditions translates the checks, and stops at the first whose stamp alone shows that it
// fails: the stamp is void, or an entry that it covers has expired.
func newConditions(keys keyspace, checks []stores.Check, retry *retryState) *conditions {
	c := &conditions{retryState: retry, keys: keys, now: readClock(), compareOfMarker: map[string]int{}}
	for i := range checks {
		check := &checks[i]
		revision, expires := splitStamp(check.Stamp)
		if hasStamp(check) {
			if revision <= 0 || c.now.Passed(expires) {
				break
			}
			c.earliestExpiry = earlierExpiry(c.earliestExpiry, expires)
		}
		c.checks = checks[:i+1]
		c.compareOfCheck = append(c.compareOfCheck, len(c.compares))
		key := keys.entry(check.Space, check.Key)
		switch check.Kind {
		case stores.Absent:
			c.add(notModifiedAfter(key, nil, c.expiredRevisions[i]), &pb.RangeRequest{Key: key})
		case stores.Present:
			c.add(&pb.Compare{
				Key: key, Target: pb.Compare_VALUE, Result: pb.Compare_GREATER,
				TargetUnion: &pb.Compare_Value{Value: unexpiredLowerBound(int64(c.now))},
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

func hasStamp(check *stores.Check) bool {
	return check.Kind == stores.Unchanged || check.Kind == stores.RangeUnchanged
}

func (c *conditions) add(compare *pb.Compare, onFailure *pb.RangeRequest) {
	c.compares = append(c.compares, compare)
	c.failureReads = append(c.failureReads, rangeOp(onFailure))
}

// addHorizon adds the condition that no other commit has treated a checked entry as expired. Only a
// commit that writes needs it.
func (c *conditions) addHorizon() {
	c.comparesHorizon = c.earliestExpiry != 0 && !c.horizonMissing
	if c.comparesHorizon {
		c.add(c.keys.horizonIs(pb.Compare_LESS, c.earliestExpiry), &pb.RangeRequest{Key: c.keys.horizon()})
	}
}

// newHorizon returns the time to which the commit must raise the horizon, or 0 if it need not.
//
// With a range check that is now, since a range's stamp does not say which expired entries the scan
// skipped. Writing an entry that expires only needs the horizon to exist, for later commits to
// compare with.
func (c *conditions) newHorizon(writes []stores.Write) int64 {
	switch {
	case c.hasRange:
		return int64(c.now)
	case slices.ContainsFunc(writes, func(w stores.Write) bool { return w.Expires != 0 }):
		return max(c.latestExpiry, 1)
	}
	return c.latestExpiry
}

// notModifiedAfter returns the comparison that no key in a range was written after a revision. With
// a nil to, the range is the one key.
func notModifiedAfter(from, to []byte, revision int64) *pb.Compare {
	return &pb.Compare{
		Key: from, RangeEnd: to, Target: pb.Compare_MOD, Result: pb.Compare_LESS,
		TargetUnion: &pb.Compare_ModRevision{ModRevision: revision + 1},
	}
}

// knownGoodRevision returns the latest revision at which a range check is known to hold.
func (c *conditions) knownGoodRevision(i int) int64 {
	scanned, _ := splitStamp(c.checks[i].Stamp)
	return max(scanned, c.verified[i].revision)
}

// addRange adds the comparisons for the range check at index i: that no key was added or changed,
// and that none was deleted. ranges.go explains the second.
func (c *conditions) addRange(i int) {
	check := &c.checks[i]
	revision := c.knownGoodRevision(i)
	c.hasRange = true
	from, to := c.keys.bounds(check.Space, check.Key, check.End)
	c.add(notModifiedAfter(from, to, revision),
		&pb.RangeRequest{Key: from, RangeEnd: to, MinModRevision: revision + 1, Limit: 1, KeysOnly: true})
	if verified := c.verified[i]; verified.listed {
		c.requiredKeys = append(c.requiredKeys, verified.keys...)
		return
	}

	// The ranges of a space share one comparison of its marker, with the oldest of their revisions.
	marker := c.keys.deleteMarker(check.Space)
	compare := notModifiedAfter(marker, nil, revision)
	shared, ok := c.compareOfMarker[check.Space]
	if !ok {
		c.compareOfMarker[check.Space] = len(c.compares)
		c.add(compare, &pb.RangeRequest{Key: marker})
		return
	}
	if compare.GetModRevision() < c.compares[shared].GetModRevision() {
		c.compares[shared] = compare
	}
}
