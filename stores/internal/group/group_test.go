package group_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/group"
)

var errRefused, errFull = errors.New("refused"), errors.New("disk full")

// run commits the items a millisecond apart, on a disk whose sync takes a second.
// It returns the groups that formed and each item's outcome.
func run(t *testing.T, size int, items ...string) (groups string, outcomes []error) {
	synctest.Test(t, func(t *testing.T) {
		q := group.New(func(items []string, refused []error) error {
			groups += fmt.Sprint(items)
			time.Sleep(time.Second)
			if i := slices.Index(items, "refused"); i >= 0 {
				refused[i] = errRefused
			}
			switch {
			case slices.Contains(items, "huge"):
				return errFull
			case slices.Contains(items, "unsynced"):
				return stores.ErrUnknownOutcome
			}
			return nil
		})
		outcomes = make([]error, len(items))
		for i, item := range items {
			go func() {
				patience := map[string]time.Duration{"hasty": time.Second / 2, "late": 3 * time.Second / 2}
				ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(patience[item], time.Hour))
				defer cancel()
				outcomes[i] = q.Commit(ctx, item, size)
			}()
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Minute)
		synctest.Wait()
	})
	return groups, outcomes
}

func TestGroups(t *testing.T) {
	unknown := stores.ErrUnknownOutcome
	for _, c := range []struct {
		name, items, groups string
		size                int
		outcomes            []error
	}{
		{"WaitersShareTheNextSync", "a b c d", "[a][b c d]", 1, []error{nil, nil, nil, nil}},
		{"AGroupIsBounded", "a b c d", "[a][b c][d]", 6 << 20, []error{nil, nil, nil, nil}},
		{"ARefusalSparesTheGroup", "a refused c", "[a][refused c]", 1, []error{nil, errRefused, nil}},
		{"AFailureIsPinnedOnItsItem", "a b huge", "[a][b huge][b][huge]", 1, []error{nil, nil, errFull}},
		{"AnUnknownOutcomeIsNotRetried", "a b unsynced", "[a][b unsynced]", 1, []error{nil, unknown, unknown}},
		{"ACancelledWaiterIsNotApplied", "a hasty c", "[a][c]", 1, []error{nil, context.DeadlineExceeded, nil}},
		{"ACancelledMemberGetsItsOutcome", "a b late", "[a][b late]", 1, []error{nil, nil, nil}},
	} {
		t.Run(c.name, func(t *testing.T) {
			groups, outcomes := run(t, c.size, strings.Fields(c.items)...)
			if groups != c.groups || !slices.EqualFunc(outcomes, c.outcomes, errors.Is) {
				t.Errorf("got %s with %v, want %s with %v", groups, outcomes, c.groups, c.outcomes)
			}
		})
	}
}
