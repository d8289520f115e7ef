package teststores

import (
	"context"
	"net/url"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

// mongoPool hands out the namespaces of a shared MongoDB. It empties and reuses those of
// finished tests, since creating and sharding collections takes longer than most tests do.
type mongoPool struct {
	shards int // 0 for a replica set

	mu   sync.Mutex
	free []string // URLs
}

func (p *mongoPool) newURL(t testing.TB) string {
	t.Helper()
	server := servertest.SharedMongo(t, p.shards)
	storeURL, reused := p.take()
	if !reused {
		storeURL = server.URL()
	} else if err := emptyNamespace(t.Context(), server, storeURL); err != nil {
		t.Fatalf("empty %s: %v", storeURL, err)
	}
	t.Cleanup(func() {
		if !t.Failed() { // a failed test may have left writers running
			p.release(storeURL)
		}
	})
	return storeURL
}

func (p *mongoPool) take() (storeURL string, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		return "", false
	}
	storeURL = p.free[0]
	p.free = p.free[1:]
	return storeURL, true
}

func (p *mongoPool) release(storeURL string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, storeURL)
}

// emptyNamespace deletes the documents of the collections that have the URL's namespace in their names.
func emptyNamespace(ctx context.Context, server *servertest.Mongo, storeURL string) error {
	parsed, err := url.Parse(storeURL)
	if err != nil {
		return err
	}
	db := server.Client.Database(servertest.MongoDatabase)
	pattern := parsed.Query().Get("namespace") + `(\D|$)`
	names, err := db.ListCollectionNames(ctx, bson.M{"name": bson.Regex{Pattern: pattern}})
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, err := db.Collection(name).DeleteMany(ctx, bson.M{}); err != nil {
			return err
		}
	}
	return nil
}
