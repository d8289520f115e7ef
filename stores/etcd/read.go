package etcd

import (
	"bytes"
	"context"
	"math"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// readClock returns the time by which to judge expiry. Call it before the request: a later time
// could hide an entry that was renewed in between.
func readClock() expiry.Clock { return expiry.Clock(time.Now().UnixMilli()) }

func (s *store) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.getter.Get(ctx, keys, visit)
}

// fetch reads keys from the server, with one transaction for as many as that allows.
func (s *store) fetch(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	for first := 0; first < len(keys); first += defaultMaxTxnOps {
		part := keys[first:min(first+defaultMaxTxnOps, len(keys))]
		if err := s.fetchPart(ctx, part, func(i int, e stores.Entry) error { return visit(first+i, e) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) fetchPart(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	ops := make([]*pb.RequestOp, len(keys))
	for i, k := range keys {
		ops[i] = rangeOp(&pb.RangeRequest{Key: s.keys.entry(k.Space, k.Bytes)})
	}
	now := s.at.now()
	reply, err := s.read(ctx, ops...)
	if err != nil {
		return err
	}
	for i, response := range reply.Responses {
		for _, kv := range response.GetResponseRange().Kvs {
			e, err := s.keys.decode(keys[i].Space, kv)
			if err != nil {
				return err
			}
			if now.Passed(e.Expires) {
				continue
			}
			if keys[i].Stamp {
				e.Stamp = newStamp(kv.ModRevision, e.Expires)
			}
			if err := visit(i, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Count uses etcd's own count, unless the space has had entries that expire. Then it scans.
func (s *store) Count(ctx context.Context, r stores.Range) (int, error) {
	start, end := r.Bounds()
	from, to := s.keys.bounds(r.Space, start, end)
	reply, err := s.read(ctx,
		rangeOp(&pb.RangeRequest{Key: from, RangeEnd: to, CountOnly: true}),
		rangeOp(&pb.RangeRequest{Key: s.keys.expiryMarker(r.Space), CountOnly: true}))
	if err != nil {
		return 0, err
	}
	n := int(reply.Responses[0].GetResponseRange().Count)
	if r.Limit > 0 {
		n = min(n, r.Limit)
	}
	if n == 0 || reply.Responses[1].GetResponseRange().Count == 0 {
		return n, nil
	}
	if r.Limit <= 0 {
		r.Limit = math.MaxInt // asks for the largest pages
	}
	n = 0
	_, err = s.Scan(ctx, []stores.Range{r}, func(int, stores.Entry) (bool, error) {
		n++
		return true, nil
	})
	return n, err
}

// Spaces reads some keys, notes their spaces, and goes on after the end of the last of those
// spaces.
func (s *store) Spaces(ctx context.Context) (spaces []string, err error) {
	const keysAtOnce = 256
	from := []byte(string(s.keys) + entryPrefix)
	prefixLen := len(from)
	to := bytes.Clone(from)
	to[prefixLen-1]++ // the first key without the prefix
	for more := true; more; {
		reply, err := s.read(ctx, rangeOp(&pb.RangeRequest{Key: from, RangeEnd: to, Limit: keysAtOnce, KeysOnly: true}))
		if err != nil {
			return nil, err
		}
		found := reply.Responses[0].GetResponseRange()
		for _, kv := range found.Kvs {
			if bytes.Compare(kv.Key, from) >= 0 {
				space, _, _ := bytes.Cut(kv.Key[prefixLen:], []byte{spaceEnd})
				spaces = append(spaces, string(space))
				_, from = s.keys.bounds(string(space), nil, nil)
			}
		}
		more = found.More
	}
	return spaces, nil
}
