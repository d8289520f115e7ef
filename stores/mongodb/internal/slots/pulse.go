package slots

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
)

// lease is how long a slot may show no sign of life before others end its transaction and
// its notice. Each process measures that on its own clock. The server alone would keep the
// locks of a dead process for a minute.
const lease = 3 * time.Second

// startPulse arranges that a slow commit shows that it is alive, and looks for stalled
// commits that may be what holds it up. One that ends in time makes no request for this.
func (s *Slot) startPulse() {
	ctx, cancel := context.WithCancel(context.Background())
	s.pool.background.Add(1)
	timer := time.AfterFunc(lease/4, func() {
		defer s.pool.background.Done()
		s.pool.background.Go(func() { s.pool.repeat(ctx, s.pool.endStalled) })
		s.pool.repeat(ctx, s.beat)
	})
	s.stopPulse = func() {
		cancel()
		if timer.Stop() {
			s.pool.background.Done()
		}
	}
}

// repeat only reports errors, since the next round makes up for them.
func (p *Pool) repeat(ctx context.Context, round func(context.Context) error) {
	for ctx.Err() == nil {
		if err := round(ctx); ctx.Err() == nil {
			p.reports.Fail("renew", "a slow MongoDB commit could not renew its lease, or look for stalled ones", err)
		}
		sleep(ctx, lease/4)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (s *Slot) beat(ctx context.Context) error {
	return s.pool.put(ctx, pulsePrefix+s.id, bson.D{{Key: "use", Value: rand.Text()}})
}

// endStalled watches all slots for a lease. It ends the transactions and the notices of
// those that neither commit nor beat meanwhile. It spares a slot that had no transaction at
// first, since one that has just begun shows no sign of life yet.
func (p *Pool) endStalled(ctx context.Context) error {
	if !p.watching.TryLock() {
		return nil
	}
	defer p.watching.Unlock()
	before, _, err := p.survey(ctx)
	if err != nil {
		return err
	}
	locked, err := p.lockedSlots(ctx, before)
	if err != nil {
		return err
	}
	sleep(ctx, lease)
	after, documents, err := p.survey(ctx)
	if err != nil {
		return err
	}
	stalled := func(slot string) bool { return before[slot] == after[slot] }
	var sessions []bson.D
	var notices []string
	for _, d := range documents {
		switch {
		case locked[d.ID] && stalled(d.ID):
			sessions = append(sessions, bson.D{{Key: "id", Value: d.Session}})
		case strings.HasPrefix(d.ID, noticePrefix) && stalled(d.Notice.Holder):
			notices = append(notices, d.ID)
		}
	}
	if len(sessions) > 0 {
		// This reaches only the sessions of the same user. Others last until the server ends them.
		admin := p.documents.Database().Client().Database("admin")
		err = admin.RunCommand(ctx, bson.D{{Key: "killSessions", Value: sessions}}).Err()
	}
	if len(notices) > 0 {
		_, err = p.documents.DeleteMany(ctx, among(notices))
	}
	return err
}

// lockedSlots returns the slots that a transaction has written, among those that stay silent
// for a moment. It tries to write each in a transaction of its own, which does not wait.
func (p *Pool) lockedSlots(ctx context.Context, before map[string]signs) (map[string]bool, error) {
	sleep(ctx, lease/4)
	after, _, err := p.survey(ctx)
	if err != nil {
		return nil, err
	}
	session, err := p.documents.Database().Client().StartSession()
	if err != nil {
		return nil, err
	}
	defer session.EndSession(ctx)

	locked := map[string]bool{}
	for id, found := range after {
		if !strings.HasPrefix(id, slotPrefix) || found != before[id] {
			continue
		}
		inside, err := Begin(ctx, session)
		if err != nil {
			return nil, err
		}
		_, err = p.documents.DeleteOne(inside, byID(id))
		Abort(ctx, session)
		locked[id] = failure.HasCode(err, failure.WriteConflict)
	}
	return locked, nil
}

// signs changes while the commits of a slot are alive.
type signs struct {
	exists     bool
	use, pulse string
}

// survey returns the signs of each slot, and all documents.
func (p *Pool) survey(ctx context.Context) (map[string]signs, []document, error) {
	fields := bson.D{{Key: "use", Value: 1}, {Key: "session", Value: 1}, {Key: "notice.holder", Value: 1}}
	documents, err := p.list(ctx, "", fields)
	bySlot := map[string]signs{}
	for _, d := range documents {
		slot, isPulse := strings.CutPrefix(d.ID, pulsePrefix)
		found := bySlot[slot]
		if isPulse {
			found.pulse = d.Use
		} else {
			found.exists = true
			found.use = d.Use
		}
		bySlot[slot] = found
	}
	return bySlot, documents, err
}
