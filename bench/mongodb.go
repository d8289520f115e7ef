package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// mongoDatabase is the database of the peer and of the raw client. Its writes wait for
// a majority, as kvmap's do. Its reads have the server's default concern, which is the quickest.
type mongoDatabase struct {
	*mongo.Database
	sharded bool
}

func connectMongo(url string) (mongoDatabase, error) {
	client, err := mongo.Connect(options.Client().ApplyURI(url).SetWriteConcern(writeconcern.Majority()))
	if err != nil {
		return mongoDatabase{}, err
	}
	db := mongoDatabase{Database: client.Database("peers")}
	var hello struct{ Msg string }
	if err := db.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return mongoDatabase{}, errors.Join(err, db.Close())
	}
	db.sharded = hello.Msg == "isdbgrid"
	return db, nil
}

func (db mongoDatabase) Close() error { return db.Client().Disconnect(ctx) }

// create makes a collection, which on a cluster is spread by the hash of its key.
func (db mongoDatabase) create(name string) error {
	if !db.sharded {
		return db.CreateCollection(ctx, name)
	}
	command := bson.D{{Key: "shardCollection", Value: db.Name() + "." + name}, {Key: "key", Value: bson.M{"_id": "hashed"}}}
	return db.Client().Database("admin").RunCommand(ctx, command).Err()
}

// insertAtomically inserts documents in one request and commits them with a second.
func insertAtomically[T any](c *mongo.Collection, documents []T) error {
	session, err := c.Database().Client().StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	insert := func(ctx context.Context) (any, error) {
		return c.InsertMany(ctx, documents, options.InsertMany().SetOrdered(false))
	}
	_, err = session.WithTransaction(ctx, insert, options.Transaction().SetReadConcern(readconcern.Snapshot()))
	return err
}

// findKeys asks for all the documents in the first reply.
func findKeys[K any](c *mongo.Collection, keys []K) (*mongo.Cursor, error) {
	return c.Find(ctx, bson.M{"_id": bson.M{"$in": keys}}, options.Find().SetBatchSize(int32(len(keys)+1)))
}

// documentTable is the peer: the driver's own mapping of a struct to a document.
type documentTable[T any, P record[T, int64]] struct{ *mongo.Collection }

// openDocuments gives users the same indexes as kvmap. On a cluster that of Email is
// not unique, since MongoDB allows that only for the shard key.
func openDocuments(url string) (*database, error) {
	db, err := connectMongo(url)
	if err != nil {
		return nil, err
	}
	if err := each([]string{"users", "addresses"}, db.create); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	users := db.Collection("users")
	_, err = users.Indexes().CreateMany(ctx, []mongo.IndexModel{
		{Keys: bson.M{"email": 1}, Options: options.Index().SetUnique(!db.sharded)},
		{Keys: bson.M{"city": 1}},
		{Keys: bson.M{"created": 1}},
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &database{
		Closer:    db,
		users:     documentTable[User, *User]{users},
		addresses: documentTable[Address, *Address]{db.Collection("addresses")},
	}, nil
}

func (t documentTable[T, P]) insert(records []*T) error {
	if len(records) > 1 {
		return insertAtomically(t.Collection, records)
	}
	_, err := t.InsertOne(ctx, records[0])
	return err
}

func (t documentTable[T, P]) get(key int64) (*T, error) {
	r := new(T)
	return r, t.FindOne(ctx, bson.D{{Key: "_id", Value: key}}).Decode(r)
}

func (t documentTable[T, P]) getMany(keys []int64) ([]*T, error) {
	cursor, err := findKeys(t.Collection, keys)
	if err != nil {
		return nil, err
	}
	rows := make([]*T, 0, len(keys))
	if err := cursor.All(ctx, &rows); err != nil {
		return nil, err
	}
	return inKeyOrder[T, int64, P](rows, keys), nil
}

// rawMongo keeps documents of the same shape as kvmap's.
type rawMongo struct {
	db      mongoDatabase
	entries *mongo.Collection
}

type rawDocument struct {
	ID       string `bson:"_id"`
	Value    []byte `bson:"v"`
	Revision int64  `bson:"r"`
}

func openRawMongo(url string) (rawStore, error) {
	db, err := connectMongo(url)
	if err != nil {
		return nil, err
	}
	if err := db.create("raw"); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return rawMongo{db, db.Collection("raw")}, nil
}

func (r rawMongo) close() { _ = r.db.Close() } // the server is about to stop

func (r rawMongo) store(values [][]byte) error {
	documents := make([]rawDocument, len(values))
	for i, value := range values {
		documents[i] = rawDocument{rawKey(int64(i + 1)), value, rand.Int64()}
	}
	_, err := r.entries.InsertMany(ctx, documents, options.InsertMany().SetOrdered(false))
	return err
}

func valueSize(document bson.Raw) int {
	_, value := document.Lookup("v").Binary()
	return len(value)
}

func (r rawMongo) fetch(keys []int64) (int, error) {
	if len(keys) > 1 {
		return r.fetchMany(keys)
	}
	document, err := r.entries.FindOne(ctx, bson.D{{Key: "_id", Value: rawKey(keys[0])}}).Raw()
	if err != nil {
		return 0, err
	}
	return valueSize(document), nil
}

// fetchMany gets a repeated key only once, and so counts it from a map.
func (r rawMongo) fetchMany(keys []int64) (size int, err error) {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = rawKey(key)
	}
	cursor, err := findKeys(r.entries, ids)
	if err != nil {
		return 0, err
	}
	defer cursor.Close(ctx)
	sizes := make(map[string]int, len(keys))
	for cursor.Next(ctx) {
		sizes[cursor.Current.Lookup("_id").StringValue()] = valueSize(cursor.Current)
	}
	for _, id := range ids {
		size += sizes[id]
	}
	return size, cursor.Err()
}

func (r rawMongo) insert(u *User) error {
	value, err := rawValue(u)
	if err != nil {
		return err
	}
	key := strconv.FormatInt(u.ID, 36)
	return insertAtomically(r.entries, []rawDocument{
		{rawKey(u.ID), value, rand.Int64()},
		{"email " + u.Email, []byte(key), rand.Int64()},
		{"city " + u.City + key, []byte{}, rand.Int64()},
		{fmt.Sprint("created ", u.Created.UnixMicro(), key), []byte{}, rand.Int64()},
	})
}
