package mongodb

import (
	"cmp"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/merge"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/mongodb/internal/changes"
	"github.com/kvmap/kvmap/stores/mongodb/internal/commit"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
	"github.com/kvmap/kvmap/stores/mongodb/internal/slots"
)

func init() {
	stores.Register("mongodb", Open)
	stores.Register("mongodb+srv", Open)
}

const (
	defaultDatabase = "kvmap"
	defaultTimeout  = 30 * time.Second
)

// Config is what a URL's path and parameters say, for [New].
type Config struct {
	stores.Options
	// Database is the database's name, or empty for "kvmap".
	Database string
	// Namespace is up to 57 ASCII letters, digits, _ and -, or empty for "default".
	Namespace string
	// Timeout is how long a request may take, with its retries, or 0 for 30 seconds.
	Timeout time.Duration
	// Relaxed accepts a deployment that can lose a commit.
	Relaxed bool
	// Linearizable has a majority confirm each read, at the cost of a write.
	Linearizable bool

	direct bool // the client is known to talk to one member, whether or not that is the primary
}

// Open connects to the deployment that url names.
func Open(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
	clientOptions, config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	config.Options = opts
	client, err := mongo.Connect(clientOptions)
	if err != nil {
		return nil, stores.Errorf(stores.ErrInvalid, "the store's URL: %w", err)
	}
	disconnect := func() error {
		// Disconnect ends the client's sessions on the server, which expire anyway if it is away.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		return client.Disconnect(ctx)
	}
	s, err := open(ctx, client, config, disconnect)
	if err != nil {
		_ = disconnect() // the first error says more
		return nil, err
	}
	return s, nil
}

// New returns a store on the application's client, which Close leaves open. The client's
// read preference, concerns, retries and codecs do not matter, since the store sets its own.
// A call never joins a session that its context has. A client with a direct connection
// must not be given, unless its replica set has one member: it would read from a secondary.
func New(ctx context.Context, client *mongo.Client, config Config) (stores.Store, error) {
	if client == nil {
		return nil, stores.Errorf(stores.ErrInvalid, "the MongoDB client is nil")
	}
	return open(ctx, client, config, func() error { return nil })
}

// store is the driver behind [remote.Guard].
type store struct {
	reader  // of the present
	commits *commit.Committer
	logs    *changes.Logs
	ns      *layout.Namespace

	getter      *merge.Getter
	closeClient func() error // does nothing if the client is the application's
}

func open(ctx context.Context, client *mongo.Client, config Config, closeClient func() error) (stores.Store, error) {
	ctx = layout.WithoutSession(ctx)
	name, err := remote.Namespace(config.Namespace)
	if err != nil {
		return nil, err
	}
	database := cmp.Or(config.Database, defaultDatabase)
	if err := checkDatabaseName(database); err != nil {
		return nil, err
	}
	if config.Timeout < 0 {
		return nil, stores.Errorf(stores.ErrInvalid, "the timeout is negative")
	}
	ns := layout.NewNamespace(client, database, name, cmp.Or(config.Timeout, defaultTimeout))
	if err := inspect(ctx, ns, config); err != nil {
		return nil, err
	}
	collections := []layout.Collection{slots.Collection, changes.Entries, changes.Heads, layout.Entries}
	if err := prepare(ctx, ns, collections, config.ReadOnly); err != nil {
		return nil, err
	}

	s := &store{ns: ns, closeClient: closeClient}
	s.reader = newReader(s, presentConcern(ns, config), layout.Moment{})
	s.getter = merge.New(s.fetch)
	s.logs = changes.New(ns)
	s.commits = commit.New(ns, s.logs)
	return remote.Guard(s, config.Options), nil
}

func (s *store) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true, Logs: true,
		MaxKey: layout.MaxKey, MaxValue: layout.MaxValue,
		MaxBatchOps: layout.MaxBatchOps, MaxBatchBytes: layout.MaxBatchBytes,
	}
}

func (s *store) Commit(ctx context.Context, b *stores.Batch) error { return s.commits.Commit(ctx, b) }

func (s *store) Close() error {
	s.getter.Wait()
	s.commits.Close()
	s.logs.Close()
	return s.closeClient()
}

// ReportTo implements [stores.Reporter].
func (s *store) ReportTo(receive func(stores.Activity)) { s.ns.Reports.ReportTo(receive) }
