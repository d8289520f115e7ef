package servertest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"
)

// MongoDatabase is the database that the URLs of a [Mongo] name.
const MongoDatabase = "kvmap"

// mongoWaitLimit bounds each wait for MongoDB, whose elections and chunk moves outlast waitLimit on a loaded machine.
const mongoWaitLimit = 4 * waitLimit

// mongoEngine returns the engine of mongod or mongos with the arguments of its role.
func mongoEngine(program string, config MongoConfig, roleArgs ...string) *Engine {
	engine := &Engine{
		program:      program,
		install:      "MongoDB 8.0 or later, such as conda-forge's mongodb",
		url:          url.URL{Scheme: "mongodb", Path: "/" + MongoDatabase},
		noLogin:      !config.Login,
		readyMessage: "Waiting for connections",
		stopSignal:   syscall.SIGTERM,
		crashSignal:  syscall.SIGKILL,
	}
	if config.Login {
		engine.user = "kvmap"
		engine.url.RawQuery = "authSource=admin"
		engine.beforeFirstStart = func(s *Server) error {
			return os.WriteFile(filepath.Join(s.dir, "key"), []byte("kvmapTestKey"), 0o600)
		}
		roleArgs = append(roleArgs, "--keyFile", "key")
	}
	engine.args = func(s *Server) []string {
		return slices.Concat([]string{
			"--bind_ip", "127.0.0.1", "--port", port(s.Addr), "--nounixsocket", "--quiet",
			"--setParameter", "diagnosticDataCollectionEnabled=false",
		}, roleArgs, config.Args)
	}
	return engine
}

// memberEngine returns the engine of the members of a replica set.
func memberEngine(set string, config MongoConfig, roleArgs ...string) *Engine {
	return mongoEngine("mongod", config, append(roleArgs,
		"--replSet", set, "--dbpath", ".", "--wiredTigerCacheSizeGB", "0.25", "--oplogSize", "128",
		"--setParameter", "shutdownTimeoutMillisForSignaledShutdown=100")...)
}

// MongoDB is a replica set of one member, without a login, for tests that take any
// [Engine]. Its URLs ask for a direct connection, so they work through a [Proxy].
var MongoDB = loneMemberEngine()

func loneMemberEngine() *Engine {
	const name = "rs0"
	engine := memberEngine(name, MongoConfig{})
	engine.url.RawQuery = "directConnection=true"
	engine.afterFirstStart = func(s *Server) error {
		set := MongoSet{Name: name, Members: []*Server{s}}
		return set.initiate()
	}
	return engine
}

// MongoSet is a replica set: all of a [Mongo], one of its shards, or its config server.
type MongoSet struct {
	// Name is the set's name, and also that of the shard.
	Name    string
	Members []*Server
}

// start starts the members and waits until one of them is the primary.
func (r *MongoSet) start(config MongoConfig, members int, roleArgs ...string) error {
	engine := memberEngine(r.Name, config, roleArgs...)
	r.Members = make([]*Server, members)
	var starting errgroup.Group
	for i := range r.Members {
		starting.Go(func() (err error) {
			r.Members[i], err = Start(engine)
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	return r.initiate()
}

func (r *MongoSet) initiate() error {
	if err := askMongo(r.Members[0], bson.D{{Key: "replSetInitiate", Value: r.config()}}, &struct{}{}); err != nil {
		return fmt.Errorf("initiate %s: %w", r.Name, err)
	}
	_, err := r.Primary()
	return err
}

// config returns the set's first configuration. An election starts after two
// seconds without a primary, where the default is ten.
func (r *MongoSet) config() bson.M {
	var members []bson.M
	for i, member := range r.Members {
		members = append(members, bson.M{"_id": i, "host": member.Addr})
	}
	settings := bson.M{"electionTimeoutMillis": 2000, "heartbeatIntervalMillis": 500}
	return bson.M{"_id": r.Name, "members": members, "settings": settings}
}

// hosts returns the members' addresses with commas between them.
func (r *MongoSet) hosts() string {
	var addrs []string
	for _, member := range r.Members {
		addrs = append(addrs, member.Addr)
	}
	return strings.Join(addrs, ",")
}

// Primary waits until a running member takes writes, and returns it.
func (r *MongoSet) Primary() (*Server, error) {
	var primary *Server
	err := retryMongo(func() error {
		failure := fmt.Errorf("%s has no primary", r.Name)
		for _, member := range r.Members {
			if member.running == nil {
				continue
			}
			var hello struct {
				Writable bool `bson:"isWritablePrimary"`
			}
			err := askMongo(member, bson.D{{Key: "hello", Value: 1}}, &hello)
			if err == nil && hello.Writable {
				primary = member
				return nil
			}
			failure = errors.Join(failure, err)
		}
		return failure
	})
	return primary, err
}

// KillPrimary kills the primary and returns it, for the caller to restart.
func (r *MongoSet) KillPrimary() (*Server, error) {
	primary, err := r.Primary()
	if err != nil {
		return nil, err
	}
	primary.Kill()
	return primary, nil
}

// askMongo runs an admin command on one server, without a login.
func askMongo[Reply any](s *Server, command bson.D, reply *Reply) error {
	ctx, cancel := context.WithTimeout(context.Background(), mongoWaitLimit)
	defer cancel()
	client, err := mongo.Connect(options.Client().SetHosts([]string{s.Addr}).SetDirect(true))
	if err != nil {
		return err
	}
	err = client.Database("admin").RunCommand(ctx, command).Decode(reply)
	return errors.Join(err, client.Disconnect(ctx))
}

// retryMongo calls try until it succeeds. It returns the last error if that takes too long.
func retryMongo(try func() error) error {
	deadline := time.Now().Add(mongoWaitLimit)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * pollInterval)
	}
}
