package mongodb

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

var withoutValue = bsoncore.NewDocumentBuilder().AppendInt32(layout.FieldValue, 0).Build()

// Spaces takes a request for each space, which finds the first _id after the space before.
func (r *reader) Spaces(ctx context.Context) ([]string, error) {
	spaces, err := r.store.logs.Names(layout.WithoutSession(ctx), r.at.Time)
	if err != nil {
		return nil, r.explain(err)
	}
	rest := interval{high: "\x7f"}
	for {
		command := r.scanCommand([]interval{rest}, false)
		batch, err := r.find(ctx, bsoncore.AppendDocumentElement(command, "projection", withoutValue), 1)
		if err != nil {
			return nil, err
		}
		first, ok := bson.Raw(batch).Lookup("0").DocumentOK()
		if !ok {
			slices.Sort(spaces)
			return slices.Compact(spaces), nil
		}
		doc, err := layout.Parse(first)
		if err != nil {
			return nil, err
		}
		space, _, err := layout.SplitID(nil, doc.ID)
		if err != nil {
			return nil, err
		}
		spaces = append(spaces, string(space))
		_, rest.low = layout.Bounds(string(space), nil, nil)
	}
}

// maxDropPasses keeps DropSpace from chasing a writer for ever.
const maxDropPasses = 8

// DropSpace deletes until it finds nothing, since a delete on several shards can miss a chunk that moves.
func (s *store) DropSpace(ctx context.Context, space string) error {
	ids := intervalOf(&stores.Range{Space: space})
	if ids.empty() {
		return nil
	}
	ctx = layout.WithoutSession(ctx)
	entries := s.ns.Collection(layout.Entries)
	for range maxDropPasses {
		err := failure.Retry(ctx, s.ns.Timeout, func() error {
			_, err := entries.DeleteMany(ctx, bson.D{{Key: layout.FieldID, Value: ids.condition()}})
			return err
		}, failure.QueryPlanKilled)
		if err != nil {
			return err
		}
		left, err := s.Count(ctx, stores.Range{Space: space, Limit: 1})
		if err != nil {
			return err
		}
		if left == 0 {
			break
		}
	}
	if err := s.commits.Dropped(ctx, space); err != nil {
		return err
	}
	return failure.Explain(ctx, s.logs.Drop(ctx, space))
}
