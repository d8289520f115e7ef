package aerospike

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
)

// sampleSize is how many records Spaces reads from a set. If kvmap wrote none of them, the set
// counts as another program's.
const sampleSize = 64

// Spaces reads some records of each set. The server's count of a truncated set falls only later,
// and only a record has the name of a space whose set is named by a hash.
func (s *store) Spaces(ctx context.Context) ([]string, error) {
	sets, err := s.candidateSets(ctx)
	if err != nil {
		return nil, err
	}
	var spaces []string
	for _, set := range sets {
		var space string
		bins := []string{stampBin, spaceBin}
		err := s.stream(ctx, scanPolicy(nil, sampleSize), as.NewPartitionFilterAll(), set, bins, func(r *as.Record) bool {
			if r.Bins[stampBin] != nil {
				space = s.spaceName(set, r.Bins)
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

// candidateSets lists the sets that may be the store's and may have records.
func (s *store) candidateSets(ctx context.Context) ([]string, error) {
	answers, err := s.info(ctx, "sets/"+s.namespace)
	if err != nil {
		return nil, err
	}
	var sets []string
	for line := range strings.SplitSeq(strings.Join(answers, ";"), ";") {
		set := parseInfoFields(line, ":")
		if s.mayOwn(set["set"]) && set["objects"] != "0" {
			sets = append(sets, set["set"])
		}
	}
	slices.Sort(sets)
	return slices.Compact(sets), nil
}

func (s *store) DropSpace(ctx context.Context, space string) error {
	set := s.setName(space)
	time.Sleep(time.Millisecond) // truncation spares what was written in its own millisecond
	_, err := await(ctx, s.clientRef, func() (struct{}, error) {
		return struct{}{}, explainError(s.client.Truncate(infoPolicy, s.namespace, set, nil))
	})
	if err != nil {
		return fmt.Errorf("truncate Aerospike set %s: %w", set, err)
	}
	return nil
}
