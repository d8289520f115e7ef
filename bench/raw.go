package main

import (
	"encoding/binary"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/codec/msgpack"
)

// rawStore is an engine's own client, on values that it does not look into.
type rawStore interface {
	// store sets the keys from 1 on.
	store(values [][]byte) error
	// fetch returns the total size of the keys' values, from one request.
	fetch(keys []int64) (int, error)
	close()
}

// rawInserter is a raw client that can write a user's record and index entries in a transaction that checks nothing.
type rawInserter interface {
	insert(u *User) error
}

// rawValue returns a value as large as kvmap's record.
func rawValue(u *User) ([]byte, error) {
	const envelope = 7 // the bytes that kvmap adds to a payload
	payload, err := msgpack.Codec{}.Marshal(u)
	return append(make([]byte, envelope), payload...), err
}

// loadRaw stores values as large as kvmap's records, and returns their sizes.
func loadRaw(raw rawStore, users []*User) ([]int, error) {
	values := make([][]byte, len(users))
	sizes := make([]int, len(users))
	for i, u := range users {
		value, err := rawValue(u)
		if err != nil {
			return nil, err
		}
		values[i] = value
		sizes[i] = len(values[i])
	}
	if err := raw.store(values); err != nil {
		return nil, err
	}
	return sizes, nil
}

type rawPostgres struct{ *pgxpool.Pool }

func openRawPostgres(url string) (rawStore, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.RuntimeParams["plan_cache_mode"] = "force_generic_plan"
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return rawPostgres{pool}, nil
}

func (r rawPostgres) close() { r.Close() }

func (r rawPostgres) store(values [][]byte) error {
	if _, err := r.Exec(ctx, "CREATE TABLE raw (key bigint PRIMARY KEY, value bytea)"); err != nil {
		return err
	}
	rows := pgx.CopyFromSlice(len(values), func(i int) ([]any, error) { return []any{i + 1, values[i]}, nil })
	if _, err := r.CopyFrom(ctx, pgx.Identifier{"raw"}, []string{"key", "value"}, rows); err != nil {
		return err
	}
	_, err := r.Exec(ctx, "ANALYZE") // every contender's tables
	return err
}

func (r rawPostgres) fetch(keys []int64) (size int, err error) {
	if len(keys) > 1 {
		return r.fetchMany(keys)
	}
	rows, err := r.Query(ctx, "SELECT value FROM raw WHERE key = $1", keys[0])
	if err != nil {
		return 0, err
	}
	for rows.Next() {
		size += len(rows.RawValues()[0])
	}
	return size, rows.Err()
}

// fetchMany uses ANY, which is quicker than a join, but returns a repeated key only once.
func (r rawPostgres) fetchMany(keys []int64) (size int, err error) {
	rows, err := r.Query(ctx, "SELECT key, value FROM raw WHERE key = ANY ($1)", keys)
	if err != nil {
		return 0, err
	}
	sizes := make(map[int64]int, len(keys))
	for rows.Next() {
		row := rows.RawValues()
		sizes[int64(binary.BigEndian.Uint64(row[0]))] = len(row[1])
	}
	for _, key := range keys {
		size += sizes[key]
	}
	return size, rows.Err()
}

type rawRedis struct{ rueidis.Client }

func connectRedis(url string) (rueidis.Client, error) {
	opts, err := rueidis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	opts.DisableCache = true
	opts.ForceSingleClient = true
	return rueidis.NewClient(opts)
}

func openRawRedis(url string) (rawStore, error) {
	client, err := connectRedis(url)
	if err != nil {
		return nil, err
	}
	return rawRedis{client}, nil
}

func rawKey(id int64) string { return "raw:" + strconv.FormatInt(id, 10) }

func (r rawRedis) close() { r.Close() }

func (r rawRedis) store(values [][]byte) error {
	set := r.B().Mset().KeyValue()
	for i, value := range values {
		set = set.KeyValue(rawKey(int64(i+1)), rueidis.BinaryString(value))
	}
	return r.Do(ctx, set.Build()).Error()
}

func (r rawRedis) fetch(keys []int64) (size int, err error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = rawKey(key)
	}
	values, err := r.Do(ctx, r.B().Mget().Key(names...).Build()).AsStrSlice()
	if err != nil {
		return 0, err
	}
	for _, value := range values {
		size += len(value)
	}
	return size, nil
}
