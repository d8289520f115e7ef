package etcd

import (
	"cmp"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kvmap/kvmap/stores"
)

// explainRefusal finds out why etcd refused an attempt. It returns the error for the first check
// that failed, or nil if all held and another attempt can succeed.
func (s *store) explainRefusal(ctx context.Context, c *conditions, refusal *pb.TxnResponse) error {
	failure := c.findFailedCheck(refusal.Responses)
	if len(c.suspects) == 0 {
		return failure
	}
	// The suspects come before the failed check, so one that turns out to fail is reported instead.
	listKeys := failure == nil && !c.listingDisabled
	return cmp.Or(s.recount(ctx, c, refusal.Header.Revision, listKeys), failure)
}

// findFailedCheck returns the error for the first check that the results of c.failureReads show
// to fail. It returns nil if the refusal had another cause, which it has then recorded in the
// retry state or in c.suspects.
func (c *conditions) findFailedCheck(results []*pb.ResponseOp) error {
	explained, err := c.noteLogExpiries(results)
	if err != nil {
		return err
	}
	var horizon int64
	if c.comparesHorizon {
		horizon = decodeHorizon(results[len(results)-1].GetResponseRange())
		c.horizonMissing = horizon == 0
		explained = explained || c.horizonMissing
	}
	for i := range c.checks {
		check := &c.checks[i]
		revision, expires := splitStamp(check.Stamp)
		found := results[c.compareOfCheck[i]].GetResponseRange()
		var holds bool
		switch check.Kind {
		case stores.Absent, stores.Present:
			present, expiredAt, err := c.isPresent(check.Space, found)
			if err != nil {
				return err
			}
			holds = present == (check.Kind == stores.Present)
			if holds && !present && modRevision(found) > c.expiredRevisions[i] {
				c.expiredRevisions[i] = modRevision(found)
				c.latestExpiry = max(c.latestExpiry, expiredAt)
				explained = true
			}
		case stores.Unchanged:
			holds = modRevision(found) == revision
		case stores.RangeUnchanged:
			holds = modRevision(found) <= c.knownGoodRevision(i)
			if holds && c.mayHaveLostKeys(i, results) {
				c.suspects = append(c.suspects, suspectRange{checkIndex: i, count: found.Count})
			}
		}
		if !holds {
			return &stores.CheckError{Index: i}
		}
		if hasStamp(check) && expires != 0 && expires <= horizon {
			// Another commit has treated the entry as expired.
			now := int64(readClock())
			if expires-now > tolerableSkew {
				return c.keys.clockSkewError(horizon - now)
			}
			return &stores.CheckError{Index: i}
		}
	}
	if !explained && len(c.suspects) == 0 {
		return stores.Errorf(stores.ErrCorrupt,
			"etcd refused a commit whose checks all hold: look for another program that writes the store's keys")
	}
	return nil
}

// mayHaveLostKeys reports whether a key may have been deleted from the range of check i.
func (c *conditions) mayHaveLostKeys(i int, results []*pb.ResponseOp) bool {
	if c.verified[i].listed {
		return true
	}
	marker := results[c.compareOfMarker[c.checks[i].Space]].GetResponseRange()
	return modRevision(marker) > c.knownGoodRevision(i)
}

// isPresent reports whether a read found an entry that has not expired. It returns the expiry of
// whatever entry it found.
func (c *conditions) isPresent(space string, found *pb.RangeResponse) (present bool, expires int64, err error) {
	if len(found.Kvs) == 0 {
		return false, 0, nil
	}
	e, err := c.keys.decode(space, found.Kvs[0])
	if err != nil {
		return false, 0, err
	}
	return !c.now.Passed(e.Expires), e.Expires, nil
}

// modRevision returns the revision at which the key that a read found was written, or 0 if it found none.
func modRevision(found *pb.RangeResponse) int64 {
	if len(found.Kvs) == 0 {
		return 0
	}
	return found.Kvs[0].ModRevision
}
