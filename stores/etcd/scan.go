package etcd

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// A scan's replies have up to entryBytes for each entry of its largest limit, or
// leastReplyBytes if that is more.
const (
	entryBytes      = 8 << 10
	leastReplyBytes = 2 << 20
)

// pager reads the pages of one scan. etcd limits a reply by entries only, so the
// pager has gRPC drop one that is too large, and asks for less.
type pager struct {
	store    *store
	maxBytes int
	// maxRanges is the most ranges to ask for in a request, and maxEntries the most entries in each.
	maxRanges  int
	maxEntries int
}

func (s *store) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	p := &pager{store: s, maxBytes: leastReplyBytes, maxRanges: defaultMaxTxnOps, maxEntries: remote.MaxPage}
	for _, r := range ranges {
		p.maxBytes = max(p.maxBytes, min(r.Limit, remote.MaxPage)*entryBytes)
	}
	return remote.Scan(ctx, p, ranges, visit)
}

// Pages implements [remote.Pager]. If the reply is too large, it asks for fewer ranges, and then
// for fewer entries.
func (p *pager) Pages(ctx context.Context, ranges []stores.Range) ([]remote.Page, error) {
	for {
		ranges = ranges[:min(len(ranges), p.maxRanges)]
		entries := min(ranges[0].Limit, p.maxEntries)
		pages, err := p.read(ctx, ranges)
		if !errors.Is(err, stores.ErrTooLarge) {
			return pages, err
		}
		switch {
		case len(ranges) > 1:
			p.maxRanges = max(len(ranges)/8, 1)
		case entries > 1:
			p.maxEntries = max(entries/8, 1)
		default:
			return nil, err
		}
	}
}

func (p *pager) read(ctx context.Context, ranges []stores.Range) ([]remote.Page, error) {
	keys := p.store.keys
	ops := make([]*pb.RequestOp, len(ranges))
	for i, r := range ranges {
		request := &pb.RangeRequest{Limit: int64(min(r.Limit, p.maxEntries))}
		request.Key, request.RangeEnd = keys.bounds(r.Space, r.Start, r.End)
		if r.Reverse {
			request.SortOrder = pb.RangeRequest_DESCEND
		}
		ops[i] = rangeOp(request)
	}
	now := p.store.at.now()
	reply, err := p.store.readTxn(ctx, &pb.TxnRequest{Success: ops}, grpc.MaxCallRecvMsgSize(p.maxBytes))
	if err != nil {
		return nil, err
	}
	p.growLimits(reply)
	pages := make([]remote.Page, len(ops))
	for i, response := range reply.Responses {
		found := response.GetResponseRange()
		entries := make([]stores.Entry, len(found.Kvs))
		for j, kv := range found.Kvs {
			if entries[j], err = keys.decode(ranges[i].Space, kv); err != nil {
				return nil, err
			}
			if ranges[i].Stamp {
				entries[j].Stamp = newStamp(kv.ModRevision, entries[j].Expires)
			}
		}
		pages[i] = remote.Page{Entries: entries, More: found.More, Now: now, Stamp: newStamp(reply.Header.Revision, 0)}
	}
	return pages, nil
}

// growLimits doubles the limits that Pages has lowered, after a small reply.
func (p *pager) growLimits(reply *pb.TxnResponse) {
	shrunk := p.maxRanges < defaultMaxTxnOps || p.maxEntries < remote.MaxPage
	if shrunk && proto.Size(reply) < p.maxBytes/4 {
		p.maxRanges = min(2*p.maxRanges, defaultMaxTxnOps)
		p.maxEntries = min(2*p.maxEntries, remote.MaxPage)
	}
}

// Include implements [remote.Pager]. The stamp keeps the earliest expiry. An entry that is newer
// than the scan's first page voids it: if that entry were deleted again, the range would look
// unchanged.
func (*pager) Include(stamp *stores.Stamp, e *stores.Entry) {
	revision, earliest := splitStamp(*stamp)
	written, _ := splitStamp(e.Stamp)
	if written > revision {
		revision = 0
	}
	*stamp = newStamp(revision, earlierExpiry(earliest, e.Expires))
}
