package aerospike

import (
	"context"
	"fmt"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
)

// maxBulk is the most keys in a request. It is the lowest default that batch-max-requests has had.
const maxBulk = 5000

var (
	getPolicy  = new(basePolicy(requestTimeout, unexpiredFilter))
	bulkPolicy = &as.BatchPolicy{BasePolicy: basePolicy(bulkTimeout, unexpiredFilter), AllowInline: true, RespondAllKeys: true}

	entryBins   = []string{valueBin, expiresBin}
	stampedBins = []string{valueBin, expiresBin, stampBin}
)

func (s *store) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.getter.Get(ctx, keys, visit)
}

// fetch reads keys from the server, maxBulk at a time.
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
			e, err := decodeEntry(keys[first+i].Bytes, r)
			if err != nil {
				return err
			}
			if err := visit(first+i, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// read returns the records of keys, in their order, with nil for those absent.
func (s *store) read(ctx context.Context, keys []stores.Key) ([]*as.Record, error) {
	serverKeys := make([]*as.Key, len(keys))
	bins := entryBins
	set := ""
	for i, k := range keys {
		if i == 0 || k.Space != keys[i-1].Space {
			set = s.setName(k.Space)
		}
		serverKeys[i] = s.key(set, k.Bytes)
		if k.Stamp {
			bins = stampedBins
		}
	}
	return await(ctx, s.clientRef, func() ([]*as.Record, error) {
		if len(serverKeys) == 1 {
			r, err := s.client.Get(getPolicy, serverKeys[0], bins...)
			if isMissingOrFiltered(err) {
				return nil, nil
			}
			return []*as.Record{r}, explainError(err)
		}
		records, err := s.client.BatchGet(bulkPolicy, serverKeys, bins...)
		if records == nil { // with records, the error only says that some had expired
			return nil, explainError(err)
		}
		return records, nil
	})
}
