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

// clock is read before a request. A later time could hide an entry that was
// renewed in between.
func clock() expiry.Clock { return expiry.Clock(time.Now().UnixMilli()) }

func (s *store) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.getter.Get(ctx, keys, visit)
}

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
	now := clock()
	reply, err := s.read(ctx, ops...)
	if err != nil {
		return err
	}
	for i, response := range reply.Responses {
		for _, kv := range response.GetResponseRange().Kvs {
			e, err := s.keys.decode(keys[i].Space, kv)
			if keys[i].Stamp {
				e.Stamp = newStamp(kv.ModRevision, e.Expires)
			}
			if err == nil && !now.Passed(e.Expires) {
				err = visit(i, e)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Count takes etcd's count, unless that may include expired entries.
func (s *store) Count(ctx context.Context, r stores.Range) (int, error) {
	start, end := r.Bounds()
	from, to := s.keys.bounds(r.Space, start, end)
	reply, err := s.read(ctx,
		rangeOp(&pb.RangeRequest{Key: from, RangeEnd: to, CountOnly: true}),
		rangeOp(&pb.RangeRequest{Key: s.keys.expiring(r.Space), CountOnly: true}))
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
	_, err = s.Scan(ctx, []stores.Range{r}, func(int, stores.Entry) (bool, error) { n++; return true, nil })
	return n, err
}

// Spaces reads a few keys, and jumps past the last space that they name.
func (s *store) Spaces(ctx context.Context) (spaces []string, err error) {
	const keysAtOnce = 256
	from := []byte(string(s.keys) + entryPart)
	naming := len(from)
	to := bytes.Clone(from)
	to[naming-1]++
	for more := true; more; {
		reply, err := s.read(ctx, rangeOp(&pb.RangeRequest{Key: from, RangeEnd: to, Limit: keysAtOnce, KeysOnly: true}))
		if err != nil {
			return nil, err
		}
		found := reply.Responses[0].GetResponseRange()
		for _, kv := range found.Kvs {
			if bytes.Compare(kv.Key, from) >= 0 {
				space, _, _ := bytes.Cut(kv.Key[naming:], []byte{spaceEnd})
				spaces = append(spaces, string(space))
				_, from = s.keys.bounds(string(space), nil, nil)
			}
		}
		more = found.More
	}
	return spaces, nil
}
