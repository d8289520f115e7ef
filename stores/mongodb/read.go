package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// reader reads entries at one moment, or in the present.
//
// It opens no cursor. Each request is complete in its reply, so it can be sent again after
// an election or a chunk's move, and an abandoned one leaves nothing on the server.
type reader struct {
	store      *store
	collection string
	concern    []byte // the document of the read concern
	at         layout.Moment
}

func newReader(s *store, concern []byte, at layout.Moment) reader {
	return reader{store: s, collection: s.ns.CollectionName(layout.Entries), concern: concern, at: at}
}

// presentConcern returns the read concern that sees the commits that have returned.
func presentConcern(ns *layout.Namespace, config Config) []byte {
	concern := bsoncore.NewDocumentBuilder()
	if config.Linearizable {
		return concern.AppendString("level", "linearizable").Build()
	}
	concern.AppendString("level", "majority")
	if ns.Sharded {
		// Any afterClusterTime makes a read wait for a prepared transaction that wrote its
		// document. Without one it gives the old value, though another shard has the new.
		concern.AppendTimestamp("afterClusterTime", 1, 1)
	}
	return concern.Build()
}

// command begins a command on the entries, with room for about size more bytes.
func (r *reader) command(name string, size int) []byte {
	_, command := bsoncore.AppendDocumentStart(make([]byte, 0, 256+size))
	command = bsoncore.AppendStringElement(command, name, r.collection)
	return bsoncore.AppendDocumentElement(command, "readConcern", r.concern)
}

// interruptions are the codes of a read that a chunk's move or a change to the collection has ended.
var interruptions = []int{failure.QueryPlanKilled, failure.CursorNotFound}

// run ends a command, and sends it until it is answered or the timeout has passed.
func (r *reader) run(ctx context.Context, command []byte) (reply bson.Raw, err error) {
	request := bson.Raw(layout.End(command, 0))
	ns := r.store.ns
	err = failure.Within(layout.WithoutSession(ctx), ns.Timeout, func(ctx context.Context) (err error) {
		reply, err = ns.Database.RunCommand(ctx, request).Raw()
		return err
	}, interruptions...)
	return reply, r.explain(err)
}

// runLong is run for a command whose time grows with the data, so that the timeout bounds only its
// retries. The client's heartbeats end it if the server hangs.
func (r *reader) runLong(ctx context.Context, command []byte) (reply bson.Raw, err error) {
	request := bson.Raw(layout.End(command, 0))
	ns := r.store.ns
	err = failure.Retry(ctx, ns.Timeout, func() (err error) {
		reply, err = ns.Database.RunCommand(layout.WithoutSession(ctx), request).Raw()
		return err
	}, interruptions...)
	return reply, r.explain(err)
}

// find ends a find command, and returns the array of its documents. The server cuts that short at 16 MiB.
func (r *reader) find(ctx context.Context, command []byte, limit int) ([]byte, error) {
	command = bsoncore.AppendInt32Element(command, "limit", int32(limit))
	if limit > 1 {
		command = bsoncore.AppendInt32Element(command, "batchSize", int32(limit))
	}
	reply, err := r.run(ctx, bsoncore.AppendBooleanElement(command, "singleBatch", true))
	if err != nil {
		return nil, err
	}
	return firstBatch(reply)
}

func firstBatch(reply bson.Raw) ([]byte, error) {
	batch, ok := reply.Lookup("cursor", "firstBatch").ArrayOK()
	if !ok {
		return nil, stores.Errorf(stores.ErrUnsupported, "the server's reply has no documents")
	}
	return batch, nil
}

// mayBeCut reports whether the server may have ended a batch because the next document did not fit.
func mayBeCut(batch []byte) bool {
	const largestDocument = layout.MaxValue + 2*layout.MaxKey + 1024
	const margin = 64 << 10
	return len(batch)+largestDocument+margin > 16<<20
}

// now returns the time by which to judge expiry.
func (r *reader) now(ctx context.Context) (expiry.Clock, error) {
	now := r.at.Now
	if now != 0 {
		return expiry.Clock(now), nil
	}
	ns := r.store.ns
	err := failure.Within(ctx, ns.Timeout, func(ctx context.Context) (err error) {
		now, err = ns.Clock.Now(ctx)
		return err
	})
	return expiry.Clock(now), err
}

// explain turns the error for history that the server lacks into [stores.ErrSnapshotLost].
func (r *reader) explain(err error) error {
	if err == nil {
		return nil
	}
	lost := failure.HasCode(err, failure.SnapshotTooOld, failure.SnapshotUnavailable, failure.StaleChunkHistory)
	if !lost || r.at.Time.IsZero() {
		return err
	}
	return stores.Errorf(stores.ErrSnapshotLost, "the snapshot is lost: %w: "+
		"read again, and for long reads raise the server's minSnapshotHistoryWindowInSeconds", err)
}
