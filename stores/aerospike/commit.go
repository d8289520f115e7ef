package aerospike

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"

	"github.com/kvmap/kvmap/stores"
)

// deadlineSlack lets a context end before the client's timeout does, so that the
// caller gets the context's error.
const deadlineSlack = 50 * time.Millisecond

// Commit sends the write with its check as a filter expression, which the server evaluates
// atomically with it.
func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	if err := requireSingleKey(b); err != nil {
		return err
	}
	if len(b.Writes) == 0 {
		return s.evaluateChecks(ctx, b.Checks)
	}
	// Two cases need a read first. A filter does not tell which of several checks failed. And a
	// delete, unlike any other request, finds a truncated record until the server has removed it.
	w := &b.Writes[0]
	if len(b.Checks) > 1 || len(b.Checks) == 1 && w.Delete {
		if err := s.evaluateChecks(ctx, b.Checks); err != nil {
			return err
		}
		if w.Delete && b.Checks[0].Kind == stores.Absent {
			return nil // there is nothing to delete
		}
	}
	return s.writeIf(ctx, w, b.Checks)
}

// writeIf applies w if the checks hold. They must not contradict each other, so that the
// strictest can stand for them all.
func (s *store) writeIf(ctx context.Context, w *stores.Write, checks []stores.Check) error {
	var check stores.Check
	strictest := max(0, slices.IndexFunc(checks, func(c stores.Check) bool { return c.Kind == stores.Unchanged }))
	if len(checks) > 0 {
		check = checks[strictest]
	}
	held, err := s.write(ctx, w, check)
	if err != nil {
		return err
	}
	if held {
		return nil
	}
	if strictest > 0 { // an earlier check fails too if the record is gone
		if err := s.evaluateChecks(ctx, checks); err != nil {
			return err
		}
	}
	return &stores.CheckError{Index: strictest}
}

func requireSingleKey(b *stores.Batch) error {
	var named stores.Write
	if len(b.Writes) > 0 {
		named = b.Writes[0]
	} else {
		named.Space = b.Checks[0].Space
		named.Key = b.Checks[0].Key
	}
	checksOthers := slices.ContainsFunc(b.Checks, func(c stores.Check) bool {
		return c.Kind == stores.RangeUnchanged || c.Space != named.Space || !bytes.Equal(c.Key, named.Key)
	})
	if len(b.Writes) > 1 || checksOthers {
		return stores.Errorf(stores.ErrUnsupported, "a commit to Aerospike checks and writes one key, and no range")
	}
	return nil
}

// evaluateChecks reads the checks' one key, and returns a CheckError for the first that fails.
func (s *store) evaluateChecks(ctx context.Context, checks []stores.Check) error {
	var present bool
	var stamp stores.Stamp
	keys := []stores.Key{{Space: checks[0].Space, Bytes: checks[0].Key, Stamp: true}}
	err := s.fetch(ctx, keys, func(_ int, e stores.Entry) error {
		present = true
		stamp = e.Stamp
		return nil
	})
	if err != nil {
		return err
	}
	for i, c := range checks {
		if present == (c.Kind == stores.Absent) || c.Kind == stores.Unchanged && c.Stamp != stamp {
			return &stores.CheckError{Index: i}
		}
	}
	return nil
}

// write applies w if check holds, and reports whether it did. The zero check always holds.
func (s *store) write(ctx context.Context, w *stores.Write, check stores.Check) (held bool, err error) {
	key := s.key(s.setName(w.Space), w.Key)
	policy := writePolicy(ctx, check)
	var bins []*as.Bin
	if !w.Delete {
		bins = s.bins(w)
		policy.Expiration = ttl(w.Expires)
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	failure, err := await(ctx, s.clientRef, func() (as.Error, error) { return s.send(policy, key, bins), nil })
	if err != nil {
		return false, unknownOutcome(err)
	}
	if failure == nil {
		return true, nil
	}
	if failure.IsInDoubt() && !neverSent(failure) {
		return false, unknownOutcome(clientError{failure})
	}
	if isMissingOrFiltered(failure) {
		return false, nil
	}
	hasTTL := !w.Delete && policy.Expiration != as.TTLDontExpire
	if resultCode(failure) == types.FAIL_FORBIDDEN && hasTTL && s.refusesTTL(ctx) {
		return false, stores.Errorf(stores.ErrUnsupported,
			"Aerospike namespace %s takes no record that expires: set its nsup-period above 0", s.namespace)
	}
	if resultCode(failure) == types.PARAMETER_ERROR && !w.Delete {
		return false, fmt.Errorf("write to Aerospike set %s: %w: if the set is new, the namespace has reached its limit of 4,095 sets",
			key.SetName(), explainError(failure))
	}
	return false, fmt.Errorf("write record %s to Aerospike: %w", digestOf(key), explainError(failure))
}

func unknownOutcome(cause error) error {
	return stores.Errorf(stores.ErrUnknownOutcome, "the write to Aerospike may or may not have happened: %w", cause)
}

// send writes a record, or deletes it if there are no bins.
func (s *store) send(policy *as.WritePolicy, key *as.Key, bins []*as.Bin) as.Error {
	if bins != nil {
		return s.client.PutBins(policy, key, bins...)
	}
	// The server does not accept a RecordExistsAction with a delete, so that is tested afterwards.
	mustExist := policy.RecordExistsAction == as.REPLACE_ONLY
	deletion := *policy
	deletion.RecordExistsAction = as.UPDATE
	existed, err := s.client.Delete(&deletion, key)
	if err == nil && mustExist && !existed {
		return as.ErrKeyNotFound
	}
	return err
}

// writePolicy returns the policy for a write that is tried once, on the condition that check holds.
// The server skips the filter if there is no record, so a check that needs one also sets
// REPLACE_ONLY.
func writePolicy(ctx context.Context, check stores.Check) *as.WritePolicy {
	timeout := requestTimeout
	if deadline, ok := ctx.Deadline(); ok { // an abandoned write must not go on waiting for a connection
		timeout = min(timeout, max(time.Until(deadline), 0)) + deadlineSlack
	}
	p := &as.WritePolicy{BasePolicy: basePolicy(timeout, nil), RecordExistsAction: as.REPLACE, CommitLevel: as.COMMIT_ALL}
	p.MaxRetries = 0
	p.SendKey = true
	switch check.Kind {
	case stores.Absent:
		p.FilterExpression = expiredFilter
	case stores.Present:
		p.RecordExistsAction = as.REPLACE_ONLY
		p.FilterExpression = unexpiredFilter
	case stores.Unchanged:
		p.RecordExistsAction = as.REPLACE_ONLY
		p.FilterExpression = as.ExpAnd(unexpiredFilter, as.ExpEq(as.ExpBlobBin(stampBin), as.ExpBlobVal(check.Stamp[:])))
	}
	return p
}
