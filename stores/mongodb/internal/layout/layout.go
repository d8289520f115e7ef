// Package layout says how a store's entries lie in MongoDB: its collections, the _id and
// fields of a document, stamps, and the clock that judges expiry.
package layout

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/kvmap/kvmap/stores"
)

// The store's limits.
const (
	MaxKey        = 4096
	MaxValue      = 15 << 20 // leaves room in a document of 16 MiB
	MaxBatchOps   = 20_000
	MaxBatchBytes = 16 << 20
)

// Collection describes one of a namespace's collections, for Open to create.
type Collection struct {
	// Suffix ends the collection's name.
	Suffix string
	// Hashed shards it by the hash of _id.
	Hashed bool
	// Expiring has the server remove a document once the date in its [FieldExpires] is Grace old.
	Expiring bool
	Grace    time.Duration
	// Indexes has the keys of further indexes.
	Indexes []bson.D
}

// Entries is the collection of entries. Its grace keeps a shard whose clock is ahead from
// removing one early.
var Entries = Collection{Suffix: "entries", Hashed: true, Expiring: true, Grace: time.Minute}

// Namespace is one store's part of a deployment.
type Namespace struct {
	Client *mongo.Client
	// Database reads from the primary, and has majority concerns and the default codecs, whatever the client's are.
	Database *mongo.Database
	Name     string
	// Sharded says that the client talks to routers.
	Sharded bool
	// Timeout is how long a call keeps trying while the deployment fails it.
	Timeout time.Duration
	// Reports takes the failures of work in the background.
	Reports stores.Background
	Clock   *Clock
}

// NewNamespace makes no request.
func NewNamespace(client *mongo.Client, database, name string, timeout time.Duration) *Namespace {
	db := client.Database(database, options.Database().
		SetReadPreference(readpref.Primary()).
		SetReadConcern(readconcern.Majority()).
		SetWriteConcern(writeconcern.Majority()).
		SetRegistry(bson.NewRegistry()).
		SetBSONOptions(&options.BSONOptions{}))
	return &Namespace{Client: client, Database: db, Name: name, Timeout: timeout, Clock: &Clock{db: db}}
}

// CollectionName returns the name of c in the database.
func (n *Namespace) CollectionName(c Collection) string { return "kvmap." + n.Name + "." + c.Suffix }

// FullName returns the name of c with the database's before it.
func (n *Namespace) FullName(c Collection) string {
	return n.Database.Name() + "." + n.CollectionName(c)
}

// Collection returns a handle with the settings of n.Database.
func (n *Namespace) Collection(c Collection) *mongo.Collection {
	return n.Database.Collection(n.CollectionName(c))
}

// Moment is a cluster time to read at, with the time by which to judge expiry there.
// The zero value is the present.
type Moment struct {
	Time bson.Timestamp
	Now  int64 // Unix milliseconds
}
