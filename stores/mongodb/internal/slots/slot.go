package slots

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// maxFacts bounds what a slot remembers.
const maxFacts = 1024

// ErrExpired says that a slot's document is gone. The commit needs another slot.
var ErrExpired = errors.New("the commit's slot has expired")

// Fact is a check of a key that only the holder of a notice with a new epoch can make fail.
type Fact struct {
	Key   string
	Kind  stores.CheckKind
	Stamp stores.Stamp
}

// Slot is a document and a session that one commit at a time uses.
type Slot struct {
	// Session runs the slot's transactions. It is causally consistent, so their snapshots
	// include every commit that Publish has waited for.
	Session *mongo.Session

	pool *Pool
	id   string
	// use is what the transaction under way writes into the document.
	use string
	// verified holds for as long as the document has epoch.
	epoch    string
	verified map[Fact]struct{}
	posted   *posted
	// seen says when each notice was first found in the document.
	seen map[string]time.Time
	// ended are notices that are known to have ended.
	ended     []string
	released  time.Time
	broken    atomic.Bool
	stopPulse func()
}

// ID returns the slot's _id.
func (s *Slot) ID() string { return s.id }

// Lock returns the update that each transaction makes to its slot. It matches nothing if
// the epoch has changed or a notice may conflict with claim, and [Slot.Inspect] must follow.
func (s *Slot) Lock(claim Claim) (filter, update []byte) {
	s.use = rand.Text()
	tags := bsoncore.NewArrayBuilder()
	for _, tag := range claim.opposedTags() {
		tags.AppendString(tag)
	}
	build := bsoncore.NewDocumentBuilder
	filter = build().AppendString("_id", s.id).AppendString("epoch", s.epoch).
		AppendDocument("notices.tags", build().AppendArray("$nin", tags.Build()).Build()).Build()
	update = build().AppendDocument("$set", build().AppendString("use", s.use).Build()).
		AppendDocument("$currentDate", build().AppendBoolean(layout.FieldExpires, true).Build()).Build()
	return filter, update
}

// Inspect locks the slot whatever it holds, and returns its notices. wasLocked says that
// the update from Lock had matched.
func (s *Slot) Inspect(ctx context.Context) (notices []Notice, wasLocked bool, err error) {
	var before document
	err = s.pool.documents.FindOneAndUpdate(ctx, byID(s.id), touch(bson.D{{Key: "use", Value: s.use}})).Decode(&before)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, false, ErrExpired
	}
	if err != nil {
		return nil, false, err
	}
	if before.Epoch != s.epoch {
		s.epoch = before.Epoch
		clear(s.verified)
	}
	return before.Notices, before.Use == s.use, nil
}

// Knows reports whether f holds for a transaction that has locked the slot.
func (s *Slot) Knows(f Fact) bool {
	_, known := s.verified[f]
	return known
}

// Committed records that the slot's transaction has committed, and what it verified.
func (s *Slot) Committed(facts []Fact) {
	s.withdraw(true)
	if len(s.verified)+len(facts) > maxFacts {
		clear(s.verified)
	}
	for _, f := range facts {
		s.verified[f] = struct{}{}
	}
}

// Abandon is Release for a slot whose state is in doubt. It deletes the document, which waits
// for any transaction that has written it. If that fails, others find the transaction by the document.
func (s *Slot) Abandon() {
	s.stopPulse()
	s.pool.background.Go(func() {
		Abort(context.Background(), s.Session)
		s.withdraw(false)
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
		defer cancel()
		_, err := s.pool.unreplicated.DeleteMany(ctx, among([]string{s.id, pulsePrefix + s.id}))
		s.pool.reportCleanup(err)
	})
}

// Release withdraws the slot's notice, and returns the slot to its pool.
func (s *Slot) Release() {
	s.stopPulse()
	s.withdraw(false)
	s.ended = nil
	s.released = time.Now()
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.pool.idle = append(s.pool.idle, s)
}
