package aerospike

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// deadlineSlack lets a context end before the client's timeout does, so that the
// caller gets the context's error.
const deadlineSlack = 50 * time.Millisecond

func (s *store) Commit(ctx context.Context, b *stores.Batch) error {
	if err := admit(b); err != nil {
		return err
	}
	if len(b.Writes) == 0 {
		return s.verify(ctx, b.Checks)
	}
	// A filter does not tell which of several checks failed. And a delete, alone
	// among requests, finds a truncated record until the server has removed it.
	w := &b.Writes[0]
	if len(b.Checks) > 1 || len(b.Checks) == 1 && w.Delete {
		if err := s.verify(ctx, b.Checks); err != nil || w.Delete && b.Checks[0].Kind == stores.Absent {
			return err
		}
	}
	return s.writeIf(ctx, w, b.Checks)
}

// writeIf takes checks that can hold together, so the strictest stands for them all.
func (s *store) writeIf(ctx context.Context, w *stores.Write, checks []stores.Check) error {
	var check stores.Check
	strictest := max(0, slices.IndexFunc(checks, func(c stores.Check) bool { return c.Kind == stores.Unchanged }))
	if len(checks) > 0 {
		check = checks[strictest]
	}
	held, err := s.write(ctx, w, check)
	if held || err != nil {
		return err
	}
	if strictest > 0 { // an earlier check fails too if the record is gone
		err = s.verify(ctx, checks)
	}
	return cmp.Or[error](err, &stores.CheckError{Index: strictest})
}

func admit(b *stores.Batch) error {
	var named stores.Write
	if len(b.Writes) > 0 {
		named = b.Writes[0]
	} else {
		named.Space = b.Checks[0].Space
		named.Key = b.Checks[0].Key
	}
	if len(b.Writes) > 1 || slices.ContainsFunc(b.Checks, func(c stores.Check) bool {
		return c.Kind == stores.RangeUnchanged || c.Space != named.Space || !bytes.Equal(c.Key, named.Key)
	}) {
		return errs.New(stores.ErrUnsupported, "a commit to Aerospike checks and writes one key, and no range")
	}
	return nil
}

// verify evaluates checks of one key against one read.
func (s *store) verify(ctx context.Context, checks []stores.Check) error {
	var present bool
	var stamp stores.Stamp
	err := s.fetch(ctx, []stores.Key{{Space: checks[0].Space, Bytes: checks[0].Key, Stamp: true}}, func(_ int, e stores.Entry) error {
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

// write applies w if check, which may be zero, holds.
func (s *store) write(ctx context.Context, w *stores.Write, check stores.Check) (held bool, err error) {
	key := s.key(s.set(w.Space), w.Key)
	policy := writePolicy(ctx, check)
	var bins []*as.Bin
	if !w.Delete {
		bins = s.bins(w)
		policy.Expiration = ttl(w.Expires)
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	refusal, err := await(ctx, s.lease, func() (as.Error, error) { return s.send(policy, key, bins), nil })
	switch {
	case err != nil:
		return false, unknownOutcome(err)
	case refusal == nil:
		return true, nil
	case refusal.IsInDoubt() && !unsent(refusal):
		return false, unknownOutcome(explain(refusal))
	case unmet(refusal):
		return false, nil
	case code(refusal) == types.FAIL_FORBIDDEN && !w.Delete && policy.Expiration != as.TTLDontExpire && s.refusesTTL(ctx):
		return false, errs.New(stores.ErrUnsupported, "Aerospike namespace %s takes no record that expires: set its nsup-period above 0", s.namespace)
	case code(refusal) == types.PARAMETER_ERROR && !w.Delete:
		return false, fmt.Errorf("write to Aerospike set %s: %w, which for a new set means that the namespace has its 4,095", key.SetName(), explain(refusal))
	}
	return false, fmt.Errorf("write record %s to Aerospike: %w", digestOf(key), explain(refusal))
}

func unknownOutcome(cause error) error {
	return errs.New(stores.ErrUnknownOutcome, "the write to Aerospike may or may not have happened: %w", cause)
}

// send writes a record, or deletes it if there are no bins.
func (s *store) send(policy *as.WritePolicy, key *as.Key, bins []*as.Bin) as.Error {
	if bins != nil {
		return s.client.PutBins(policy, key, bins...)
	}
	// The server takes no action on existence with a delete.
	mustExist := policy.RecordExistsAction == as.REPLACE_ONLY
	deletion := *policy
	deletion.RecordExistsAction = as.UPDATE
	existed, err := s.client.Delete(&deletion, key)
	if err == nil && mustExist && !existed {
		return as.ErrKeyNotFound
	}
	return err
}

// writePolicy makes one try. The server skips the filter where there is no record.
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
		p.FilterExpression = expired
	case stores.Present:
		p.RecordExistsAction = as.REPLACE_ONLY
		p.FilterExpression = live
	case stores.Unchanged:
		p.RecordExistsAction = as.REPLACE_ONLY
		p.FilterExpression = as.ExpAnd(live, as.ExpEq(as.ExpBlobBin(stampBin), as.ExpBlobVal(check.Stamp[:])))
	}
	return p
}
