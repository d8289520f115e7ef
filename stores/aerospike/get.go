package aerospike

import (
	"context"
	"fmt"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"

	"github.com/kvmap/kvmap/stores"
)

// maxBulk is the lowest batch-max-requests that servers have had by default.
const maxBulk = 5000

var (
	getPolicy  = new(basePolicy(requestTimeout, live))
	bulkPolicy = &as.BatchPolicy{BasePolicy: basePolicy(bulkTimeout, live), AllowInline: true, RespondAllKeys: true}

	entryBins   = []string{valueBin, expiresBin}
	stampedBins = []string{valueBin, expiresBin, stampBin}
)

func (s *store) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.getter.Get(ctx, keys, visit)
}

func (s *store) fetch(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	for first := 0; first < len(keys); first += maxBulk {
		records, err := s.read(ctx, keys[first:min(first+maxBulk, len(keys))])
		if err != nil {
			return fmt.Errorf("read from Aerospike: %w", err)
		}
		for i, r := range records {
			if r == nil {
				continue
			}
			e, err := entry(keys[first+i].Bytes, r)
			if err == nil {
				err = visit(first+i, e)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// read returns the records of keys, in their order, with nil for those absent.
func (s *store) read(ctx context.Context, keys []stores.Key) ([]*as.Record, error) {
	located := make([]*as.Key, len(keys))
	bins := entryBins
	set := ""
	for i, k := range keys {
		if i == 0 || k.Space != keys[i-1].Space {
			set = s.set(k.Space)
		}
		located[i] = s.key(set, k.Bytes)
		if k.Stamp {
			bins = stampedBins
		}
	}
	return await(ctx, s.lease, func() ([]*as.Record, error) {
		if len(located) == 1 {
			r, err := s.client.Get(getPolicy, located[0], bins...)
			if unmet(err) {
				return nil, nil
			}
			return []*as.Record{r}, explain(err)
		}
		records, err := s.client.BatchGet(bulkPolicy, located, bins...)
		if records == nil { // with records, the error only says that some had expired
			return nil, explain(err)
		}
		return records, nil
	})
}

// unmet reports whether a request found no record, or one that its filter refused.
func unmet(err error) bool {
	return err != nil && (code(err) == types.KEY_NOT_FOUND_ERROR || code(err) == types.FILTERED_OUT)
}
