package slots

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Priority orders commits. It is the time when one began, so a wrong clock costs only fairness.
type Priority struct {
	Began int64  `bson:"began"`
	Draw  string `bson:"draw"`
}

// NewPriority returns the priority of a commit that begins now.
func NewPriority() Priority { return Priority{Began: time.Now().UnixMicro(), Draw: rand.Text()} }

// Before reports whether p goes first.
func (p Priority) Before(other Priority) bool {
	return cmp.Or(cmp.Compare(p.Began, other.Began), cmp.Compare(p.Draw, other.Draw)) < 0
}

// Notice tells every commit of keys that its holder cannot lock.
type Notice struct {
	ID       string   `bson:"id"`
	Holder   string   `bson:"holder"` // the slot's _id
	Priority Priority `bson:"priority"`
	// Claim has the ranges that the holder checks, and the keys that it writes and others check without a lock.
	Claim Claim `bson:"claim"`
	// Tags is Claim.tags, for the server to tell which notices cannot concern a commit.
	Tags []string `bson:"tags"`
}

// posted is a notice that a slot holds.
type posted struct {
	id string
	// slots may have a copy.
	slots []string
}

// Publish replaces the slot's notice. When it returns, each transaction that had written
// another slot has ended, and each later one finds the notice there. With newEpoch,
// every slot also forgets what it has verified.
func (s *Slot) Publish(ctx context.Context, claim Claim, priority Priority, newEpoch bool) error {
	s.withdraw(false)
	claim = claim.bounded()
	n := Notice{ID: noticePrefix + rand.Text(), Holder: s.id, Priority: priority, Claim: claim, Tags: claim.tags()}
	s.posted = &posted{id: n.ID}
	ctx = mongo.NewSessionContext(ctx, s.Session)
	if err := s.pool.put(ctx, n.ID, bson.D{{Key: "notice", Value: n}}); err != nil {
		return err
	}
	all, err := s.list(ctx, slotPrefix, bson.D{{Key: "_id", Value: 1}})
	if err != nil {
		return err
	}
	for _, other := range all {
		if other.ID != s.id {
			s.posted.slots = append(s.posted.slots, other.ID)
		}
	}
	push := bson.D{{Key: "$push", Value: bson.D{{Key: "notices", Value: n}}}}
	if newEpoch {
		clear(s.verified)
		push = append(push, bson.E{Key: "$set", Value: bson.D{{Key: "epoch", Value: n.ID}}})
	}
	return updateEach(ctx, s.pool.documents, s.posted.slots, push)
}

// NoticeID returns the _id of the slot's notice, or "". The holder's transaction must
// delete that document, and must not commit if it is gone.
func (s *Slot) NoticeID() string {
	if s.posted == nil {
		return ""
	}
	return s.posted.id
}

// withdraw takes the slot's notice away in the background. A commit that meets a copy
// meanwhile finds that the notice has ended.
func (s *Slot) withdraw(deleted bool) {
	n := s.posted
	if n == nil {
		return
	}
	s.posted = nil
	s.pool.background.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
		defer cancel()
		if !deleted {
			if _, err := s.pool.documents.DeleteOne(ctx, byID(n.id)); err != nil {
				s.broken.Store(true) // once the slot is idle, others remove its notice
				s.pool.reportCleanup(err)
				return
			}
		}
		s.pool.reportCleanup(updateEach(ctx, s.pool.unreplicated, n.slots, pull([]string{n.id})))
	})
}

// Await returns once the notices have ended. The slot's next transaction removes their copies.
func (s *Slot) Await(ctx context.Context, ids []string) error {
	var pause Backoff
	for {
		left, err := s.pool.documents.CountDocuments(ctx, among(ids))
		if err != nil {
			return err
		}
		if left == 0 {
			s.ended = append(s.ended, ids...)
			return nil
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

// Sort divides the notices that overlap a commit's claim into those that it must wait
// for, and those that it may revoke.
func (s *Slot) Sort(notices []Notice, claim Claim, priority Priority) (await, revoke []string) {
	seen := make(map[string]time.Time, len(notices))
	for _, n := range notices {
		seen[n.ID] = cmp.Or(s.seen[n.ID], time.Now())
		switch {
		case n.ID == s.NoticeID():
		case slices.Contains(s.ended, n.ID) || time.Since(seen[n.ID]) > lifetime:
			revoke = append(revoke, n.ID)
		case !n.Claim.conflicts(claim):
		case n.Priority.Before(priority):
			await = append(await, n.ID)
		default:
			revoke = append(revoke, n.ID)
		}
	}
	s.seen = seen
	return await, revoke
}

// Revoke ends notices as part of the slot's transaction, so either it or their holders commit.
func (s *Slot) Revoke(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	models := []mongo.WriteModel{mongo.NewUpdateOneModel().SetFilter(byID(s.id)).SetUpdate(pull(ids))}
	for _, id := range ids {
		models = append(models, mongo.NewDeleteOneModel().SetFilter(byID(id)))
	}
	_, err := s.pool.documents.BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
	return err
}

func pull(ids []string) bson.D {
	copies := bson.D{{Key: "id", Value: bson.D{{Key: "$in", Value: ids}}}}
	return bson.D{{Key: "$pull", Value: bson.D{{Key: "notices", Value: copies}}}}
}

// updateEach names each document, since an update of many can miss one whose chunk moves.
func updateEach(ctx context.Context, c *mongo.Collection, ids []string, update bson.D) error {
	if len(ids) == 0 {
		return nil
	}
	models := make([]mongo.WriteModel, len(ids))
	for i, id := range ids {
		models[i] = mongo.NewUpdateOneModel().SetFilter(byID(id)).SetUpdate(update)
	}
	_, err := c.BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
	return err
}
