package slots

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

var transactionOptions = options.Transaction().
	SetReadPreference(readpref.Primary()).
	SetReadConcern(readconcern.Snapshot()).
	SetWriteConcern(writeconcern.Majority())

// Begin starts a transaction, and returns the context for its requests.
func Begin(ctx context.Context, session *mongo.Session) (context.Context, error) {
	return mongo.NewSessionContext(ctx, session), session.StartTransaction(transactionOptions)
}

// Abort ends the session's transaction, if it has one, even if ctx is done.
func Abort(ctx context.Context, session *mongo.Session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = session.AbortTransaction(ctx) // the server ends it in time
}

// View runs read in a transaction, whose commit confirms that a majority has what it read.
// Outside one, a read at a given time would wait for an idle shard's next journal flush.
func View(ctx context.Context, session *mongo.Session, read func(context.Context) error) error {
	inside, err := Begin(ctx, session)
	if err != nil {
		return err
	}
	if err := read(inside); err != nil {
		Abort(ctx, session)
		return err
	}
	return session.CommitTransaction(ctx)
}
