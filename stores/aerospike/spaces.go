package aerospike

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
)

// sampleSize is how many of a set's records may be another program's before the set is.
const sampleSize = 64

// Spaces reads from each set, since the count of a truncated set falls only later,
// and a set's name may be a hash.
func (s *store) Spaces(ctx context.Context) ([]string, error) {
	sets, err := s.sets(ctx)
	if err != nil {
		return nil, err
	}
	var spaces []string
	for _, set := range sets {
		var space string
		err := s.stream(ctx, scanPolicy(nil, sampleSize), as.NewPartitionFilterAll(), set, []string{stampBin, spaceBin}, func(r *as.Record) bool {
			if r.Bins[stampBin] != nil {
				space = s.space(set, r.Bins)
			}
			return true
		})
		if err != nil {
			return nil, err
		}
		if space != "" {
			spaces = append(spaces, space)
		}
	}
	slices.Sort(spaces)
	return spaces, nil
}

// sets lists those that may be the store's and may have records.
func (s *store) sets(ctx context.Context) ([]string, error) {
	answers, err := s.info(ctx, "sets/"+s.namespace)
	var sets []string
	for line := range strings.SplitSeq(strings.Join(answers, ";"), ";") {
		if set := fields(line, ":"); s.mayOwn(set["set"]) && set["objects"] != "0" {
			sets = append(sets, set["set"])
		}
	}
	slices.Sort(sets)
	return slices.Compact(sets), err
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	set := s.set(space)
	time.Sleep(time.Millisecond) // truncation spares what was written in its own millisecond
	_, err := await(ctx, s.lease, func() (struct{}, error) {
		return struct{}{}, explain(s.client.Truncate(infoPolicy, s.namespace, set, nil))
	})
	if err != nil {
		return fmt.Errorf("truncate Aerospike set %s: %w", set, err)
	}
	return nil
}
