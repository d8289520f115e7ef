package slots

import (
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPool(t *testing.T) *Pool {
	client := servertest.SharedMongo(t, 0).Client
	return NewPool(&layout.Namespace{Client: client, Database: client.Database(servertest.MongoDatabase), Name: t.Name()})
}

// silentSlot returns a slot that gives no sign of life.
func silentSlot(t *testing.T, p *Pool) *Slot {
	s, err := p.Acquire(t.Context())
	must(t, err)
	s.stopPulse()
	return s
}

func lock(t *testing.T, s *Slot) {
	inside, err := Begin(t.Context(), s.Session)
	must(t, err)
	_, _, err = s.Inspect(inside)
	must(t, err)
}

func TestATransactionThatHasJustBegunIsNotTakenForStalled(t *testing.T) {
	p := newPool(t)
	stalled := silentSlot(t, p)
	fresh := silentSlot(t, p)
	lock(t, stalled)

	ended := make(chan error)
	go func() { ended <- p.endStalled(t.Context()) }()
	sleep(t.Context(), lease)
	lock(t, fresh)
	must(t, <-ended)

	must(t, fresh.Session.CommitTransaction(t.Context()))
	if stalled.Session.CommitTransaction(t.Context()) == nil {
		t.Error("the stalled transaction was left to commit")
	}
}

func TestAnAbandonedSlotIsDeleted(t *testing.T) {
	p := newPool(t)
	s := silentSlot(t, p)
	lock(t, s)
	s.Abandon()
	p.Close()

	left, err := p.documents.CountDocuments(t.Context(), byID(s.id))
	must(t, err)
	if left != 0 {
		t.Error("the slot is still there, so every notice would go to it")
	}
}
