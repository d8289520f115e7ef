package servertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"
)

// MongoConfig describes a [Mongo]. The zero value is a replica set of one member that needs no login.
type MongoConfig struct {
	// Shards is the number of shards behind a router, or 0 for a replica set alone.
	Shards int
	// Members is the size of the replica set, or of each shard. The default is 1.
	Members int
	// Login makes the servers demand a user and [Password].
	Login bool
	// Args are further arguments for every mongod and mongos.
	Args []string
}

// Mongo is a MongoDB replica set or sharded cluster.
type Mongo struct {
	// Sets are the shards, or the one replica set.
	Sets []*MongoSet
	// Router is the mongos. A replica set has none.
	Router *Server
	// Client is connected as [Mongo.BaseURL] says, with every right.
	Client *mongo.Client

	configSet MongoSet
}

// StartMongo starts a replica set or a cluster, and returns once it takes
// writes. The caller must Close it.
func StartMongo(config MongoConfig) (*Mongo, error) {
	m := &Mongo{}
	if err := m.start(config); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// NewMongo starts MongoDB as [StartMongo] does, and closes it when the test ends.
func NewMongo(t testing.TB, config MongoConfig) *Mongo {
	t.Helper()
	skipIfShort(t)
	m, err := StartMongo(config)
	require(t, err)
	t.Cleanup(func() { require(t, m.Close()) })
	return m
}

// sharedMongo keeps a shared [Mongo] apart from the shared server of [MongoDB].
var sharedMongo = &Engine{}

// failPoints allows configureFailPoint. It is no default, since it also lets a shard take
// transactions without writeConcernMajorityJournalDefault.
var failPoints = []string{"--setParameter", "enableTestCommands=1"}

// SharedMongo is [Shared] for a cluster of some shards, or with 0 for a replica set.
// Each replica set has one member.
func SharedMongo(t testing.TB, shards int) *Mongo {
	t.Helper()
	key := sharedKey{engine: sharedMongo, primaries: shards}
	return share(t, key, func() (*Mongo, error) { return StartMongo(MongoConfig{Shards: shards, Args: failPoints}) })
}

func (m *Mongo) start(config MongoConfig) error {
	var starting errgroup.Group
	var roleArgs []string
	if config.Shards > 0 {
		roleArgs = []string{"--shardsvr"}
		starting.Go(func() error { return m.startRouter(config) })
	}
	for i := range max(config.Shards, 1) {
		set := &MongoSet{Name: "rs" + strconv.Itoa(i)}
		m.Sets = append(m.Sets, set)
		starting.Go(func() error { return set.start(config, cmp.Or(config.Members, 1), roleArgs...) })
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	if config.Login {
		if err := m.createUser(); err != nil {
			return fmt.Errorf("create a user: %w", err)
		}
	}
	var err error
	if m.Client, err = mongo.Connect(options.Client().ApplyURI(m.BaseURL())); err != nil {
		return err
	}
	for _, set := range m.Sets[:config.Shards] {
		if err := m.admin(bson.D{{Key: "addShard", Value: set.Name + "/" + set.hosts()}, {Key: "name", Value: set.Name}}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mongo) startRouter(config MongoConfig) (err error) {
	m.configSet.Name = "config"
	if err := m.configSet.start(config, 1, "--configsvr"); err != nil {
		return err
	}
	m.Router, err = Start(mongoEngine("mongos", config, "--configdb", "config/"+m.configSet.hosts(),
		"--setParameter", "mongosShutdownTimeoutMillisForSignaledShutdown=100"))
	return err
}

// createUser makes the first user, which a client on loopback may do without a login.
func (m *Mongo) createUser() (err error) {
	server := m.Router
	if server == nil {
		if server, err = m.Sets[0].Primary(); err != nil {
			return err
		}
	}
	command := bson.D{{Key: "createUser", Value: server.User()}, {Key: "pwd", Value: Password}, {Key: "roles", Value: []string{"root"}}}
	return askMongo(server, command, &struct{}{})
}

// admin runs a command on the admin database.
func (m *Mongo) admin(command bson.D) error {
	ctx, cancel := context.WithTimeout(context.Background(), mongoWaitLimit)
	defer cancel()
	if err := m.Client.Database("admin").RunCommand(ctx, command).Err(); err != nil {
		return fmt.Errorf("%s: %w", command[0].Key, err)
	}
	return nil
}

// Front returns the router, or else the first member of the replica set.
func (m *Mongo) Front() *Server { return cmp.Or(m.Router, m.Sets[0].Members[0]) }

// BaseURL returns the URL of [MongoDatabase] without a namespace, which MongoDB's own clients take too.
func (m *Mongo) BaseURL() string { return m.url().String() }

// URL returns the URL of a new, empty store, as [Server.URL] does.
func (m *Mongo) URL() string { return m.Front().withNewNamespace(m.url()) }

func (m *Mongo) url() *url.URL {
	if m.Router != nil {
		return m.Router.url(m.Router.Addr)
	}
	set := m.Sets[0]
	u := m.Front().url(set.hosts())
	query := u.Query()
	query.Set("replicaSet", set.Name)
	u.RawQuery = query.Encode()
	return u
}

// Close kills the servers and removes their data.
func (m *Mongo) Close() error {
	if m.Client != nil {
		// The servers need no notice that the client's sessions end, and some may be down.
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = m.Client.Disconnect(ended)
	}
	servers := slices.Concat([]*Server{m.Router}, m.configSet.Members)
	for _, set := range m.Sets {
		servers = append(servers, set.Members...)
	}
	var err error
	for _, s := range servers {
		if s != nil {
			err = errors.Join(err, s.Close())
		}
	}
	return err
}
