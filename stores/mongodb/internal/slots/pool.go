// Package slots keeps the documents through which commits find each other: slots, notices
// and pulses. Package commit says how they make commits serializable.
//
// They share one collection, and expire when they are not used. Any of them may be deleted
// at any moment: that can only make a transaction start again.
package slots

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// lifetime is how long a document outlasts its last use.
const lifetime = 2 * time.Minute

// Collection has the documents.
var Collection = layout.Collection{Suffix: "slots", Hashed: true, Expiring: true, Grace: lifetime}

// An _id begins with the kind of its document.
const (
	noticePrefix = "n"
	pulsePrefix  = "p"
	slotPrefix   = "s"
)

// cleanupTimeout bounds the removal of documents that would expire anyway.
const cleanupTimeout = 2 * time.Second

// document has the fields of all three kinds.
type document struct {
	ID string `bson:"_id"`
	// Use changes with each transaction of a slot, and each beat of a pulse.
	Use     string      `bson:"use"`
	Session bson.Binary `bson:"session"`
	Epoch   string      `bson:"epoch"`
	Notices []Notice    `bson:"notices"`
	Notice  Notice      `bson:"notice"`
}

// Pool has the slots of one store handle.
type Pool struct {
	sharded   bool
	documents *mongo.Collection
	// unreplicated is documents, for writes that may be lost.
	unreplicated *mongo.Collection
	background   sync.WaitGroup
	reports      *stores.Background
	// watching is held by the commit that looks for stalled slots.
	watching sync.Mutex

	mu   sync.Mutex
	idle []*Slot
}

// NewPool returns a pool that has no slots yet.
func NewPool(ns *layout.Namespace) *Pool {
	c := ns.Collection(Collection)
	unreplicated := c.Clone(options.Collection().SetWriteConcern(writeconcern.W1()))
	return &Pool{sharded: ns.Sharded, documents: c, unreplicated: unreplicated, reports: &ns.Reports}
}

// Acquire returns a slot for one commit, which must call [Slot.Release].
func (p *Pool) Acquire(ctx context.Context) (*Slot, error) {
	s := p.takeIdle()
	if s == nil {
		var err error
		if s, err = p.create(ctx); err != nil {
			return nil, err
		}
	}
	s.startPulse()
	return s, nil
}

// takeIdle takes the slot that was used last, so that those which are not needed expire.
// It does not end their sessions: the client would reuse one, and endStalled could still kill it.
func (p *Pool) takeIdle() *Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		s := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if !s.broken.Load() && time.Since(s.released) < lifetime {
			return s
		}
	}
	return nil
}

// create stores a slot and then copies the notices. Publish stores a notice and then lists
// the slots, so at least one of the two finds the other.
func (p *Pool) create(ctx context.Context) (*Slot, error) {
	session, err := p.documents.Database().Client().StartSession(options.Session().SetCausalConsistency(true))
	if err != nil {
		return nil, err
	}
	s := &Slot{Session: session, pool: p, id: slotPrefix + rand.Text(), verified: map[Fact]struct{}{}}
	ctx = mongo.NewSessionContext(ctx, session)
	fields := bson.D{{Key: "session", Value: session.ID().Lookup("id")}, {Key: "epoch", Value: ""}}
	if err := p.put(ctx, s.id, fields); err != nil {
		return nil, err
	}
	published, err := s.list(ctx, noticePrefix, bson.D{{Key: "notice", Value: 1}})
	if err != nil {
		return nil, err
	}
	if len(published) == 0 {
		return s, nil
	}
	notices := make([]Notice, len(published))
	for i := range published {
		notices[i] = published[i].Notice
	}
	push := bson.D{{Key: "$push", Value: bson.D{{Key: "notices", Value: bson.D{{Key: "$each", Value: notices}}}}}}
	if _, err := p.documents.UpdateOne(ctx, byID(s.id), push); err != nil {
		return nil, err
	}
	return s, nil
}

// Close removes the pool's slots, as far as the server answers. No commit may be under way.
func (p *Pool) Close() {
	p.background.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	var ids []string
	for s := p.takeIdle(); s != nil; s = p.takeIdle() {
		ids = append(ids, s.id, pulsePrefix+s.id)
		defer s.Session.EndSession(ctx)
	}
	if len(ids) > 0 {
		_, _ = p.unreplicated.DeleteMany(ctx, among(ids))
	}
}

func (p *Pool) put(ctx context.Context, id string, fields bson.D) error {
	_, err := p.documents.UpdateOne(ctx, byID(id), touch(fields), options.UpdateOne().SetUpsert(true))
	return err
}

// list returns some fields of the documents of one kind, or of all if prefix is empty.
func (p *Pool) list(ctx context.Context, prefix string, fields bson.D) ([]document, error) {
	bounds := bson.D{{Key: "$gte", Value: prefix}, {Key: "$lt", Value: prefix + "~"}}
	cursor, err := p.documents.Find(ctx, bson.D{{Key: "_id", Value: bounds}}, options.Find().SetProjection(fields))
	if err != nil {
		return nil, err
	}
	var found []document
	err = cursor.All(ctx, &found)
	return found, err
}

// list is [Pool.list] at a time after the slot's own writes.
func (s *Slot) list(ctx context.Context, prefix string, fields bson.D) (found []document, err error) {
	ctx = mongo.NewSessionContext(ctx, s.Session)
	if !s.pool.sharded {
		return s.pool.list(ctx, prefix, fields)
	}
	err = View(ctx, s.Session, func(ctx context.Context) (err error) {
		found, err = s.pool.list(ctx, prefix, fields)
		return err
	})
	return found, err
}

// touch returns the update that sets fields and puts off the document's expiry.
func touch(fields bson.D) bson.D {
	return bson.D{{Key: "$set", Value: fields}, {Key: "$currentDate", Value: bson.D{{Key: layout.FieldExpires, Value: true}}}}
}

func byID(id string) bson.D { return bson.D{{Key: "_id", Value: id}} }

func among(ids []string) bson.D {
	return bson.D{{Key: "_id", Value: bson.D{{Key: "$in", Value: ids}}}}
}

func (p *Pool) reportCleanup(err error) {
	p.reports.Fail("cleanup", "what a MongoDB commit left could not be removed, and is left to later commits", err)
}
