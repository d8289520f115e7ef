package commitqueue_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres/internal/commitqueue"
)

// transaction is a call of Apply, which waits for the test's answer.
type transaction struct {
	ctx     context.Context
	refused []error
	answer  chan error
}

// group is a transaction of three commits that is under way.
type group struct {
	transaction
	results []chan error
	cancels []context.CancelFunc
	// later has the transactions that follow it.
	later chan transaction
}

// startGroup must run in a bubble, so that no commit becomes overdue.
func startGroup(t *testing.T) *group {
	t.Helper()
	g := &group{later: make(chan transaction)}
	q := commitqueue.New(func(ctx context.Context, _ []*stores.Batch, refused []error) error {
		call := transaction{ctx: ctx, refused: refused, answer: make(chan error)}
		g.later <- call
		return <-call.answer
	})
	t.Cleanup(q.Wait)
	for range 5 { // the first two go alone
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- q.Commit(ctx, &stores.Batch{Appends: []stores.Append{{Log: "log"}}}) }()
		synctest.Wait()
		g.results = append(g.results, result)
		g.cancels = append(g.cancels, cancel)
	}
	g.results = g.results[2:]
	g.cancels = g.cancels[2:]
	for _, alone := range []transaction{<-g.later, <-g.later} {
		alone.answer <- nil
	}
	g.transaction = <-g.later
	if len(g.refused) != len(g.results) {
		t.Fatalf("the group has %d commits, want %d", len(g.refused), len(g.results))
	}
	return g
}

func (g *group) want(t *testing.T, member int, kinds ...error) {
	t.Helper()
	err := <-g.results[member]
	if slices.ContainsFunc(kinds, func(kind error) bool { return !errors.Is(err, kind) }) {
		t.Errorf("commit %d: got %v, want %v", member, err, kinds)
	}
}

func TestEachCommitOfAGroupHasItsOwnResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := startGroup(t)
		g.cancels[0]()
		g.want(t, 0, stores.ErrUnknownOutcome, context.Canceled)
		synctest.Wait()
		if g.ctx.Err() != nil {
			t.Error("one commit's context has ended the group's")
		}
		refusal := &stores.CheckError{}
		g.refused[1] = refusal
		g.answer <- nil
		g.want(t, 1, refusal)
		g.want(t, 2, nil)
	})
}

func TestAGroupEndsOnceAllHaveLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := startGroup(t)
		for i, cancel := range g.cancels {
			cancel()
			g.want(t, i, stores.ErrUnknownOutcome, context.Canceled)
		}
		<-g.ctx.Done()
		g.answer <- g.ctx.Err()
	})
}

func TestALostAnswerRepeatsNoCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := startGroup(t)
		g.refused[1] = &stores.CheckError{} // perhaps by a write that was rolled back
		g.answer <- stores.ErrUnknownOutcome
		for i := range g.results {
			g.want(t, i, stores.ErrUnknownOutcome)
		}
	})
}

func TestCommitsGoAloneAfterTheirGroupHasFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := startGroup(t)
		g.refused[1] = &stores.CheckError{}
		g.answer <- stores.ErrTooLarge
		for range g.results {
			(<-g.later).answer <- nil
		}
		for i := range g.results {
			g.want(t, i, nil)
		}
	})
}
