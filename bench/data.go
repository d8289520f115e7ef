package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/kvmap/kvmap/lazy"
)

// User is the workload's main record. Every contender stores this same struct,
// with a unique index on Email and plain ones on City and Created.
type User struct {
	_           struct{} `kv:"entity=users"`
	ID          int64    `kv:"key" gorm:"primaryKey" bson:"_id"`
	Email       string   `kv:"unique" gorm:"uniqueIndex" boltholdUnique:"Email" badgerhold:"unique"`
	Name        string
	City        string `kv:"index" gorm:"index" boltholdIndex:"City" badgerhold:"index"`
	Age         int
	Created     time.Time `kv:"index" gorm:"index" boltholdIndex:"Created" badgerhold:"index"`
	Tags        []string  `gorm:"serializer:json"`
	Bio         string
	AddressKeys []int64            `kv:"ref=addresses" gorm:"serializer:json"`
	Addresses   lazy.Many[Address] `kv:"join=AddressKeys" gorm:"-" msgpack:"-" json:"-" bson:"-"`
}

// Address is what users join to.
type Address struct {
	_      struct{} `kv:"entity=addresses"`
	ID     int64    `kv:"key" gorm:"primaryKey" bson:"_id"`
	Street string
	City   string
	Zip    string
}

// record is a pointer to an entity, with what the harness needs of it.
type record[T, K any] interface {
	*T
	key() K
	// digest is a checksum of some fields, cheap enough to take inside a timed loop.
	digest() uint64
}

func (u *User) key() int64    { return u.ID }
func (a *Address) key() int64 { return a.ID }

func (u *User) digest() uint64 {
	return mix(int(u.ID), len(u.Email), len(u.Name), int(u.City[len(u.City)-1]), u.Age,
		int(u.Created.Unix()), len(u.Tags[2]), len(u.Bio), int(u.AddressKeys[2]))
}

func (a *Address) digest() uint64 { return mix(int(a.ID), len(a.Street), len(a.City), int(a.Zip[0])) }

func mix(parts ...int) (digest uint64) {
	for _, p := range parts {
		digest = digest*1_000_003 + uint64(p)
	}
	return digest
}

type digester[T any] interface {
	*T
	digest() uint64
}

// orderedDigest is the digest of records in their order.
func orderedDigest[T any, P digester[T]](records []*T) (digest uint64) {
	for _, r := range records {
		digest = digest*31 + P(r).digest()
	}
	return digest
}

// unorderedDigest is the digest of records in any order.
func unorderedDigest[T any, P digester[T]](records []*T) (total uint64) {
	for _, r := range records {
		total += P(r).digest()
	}
	return total
}

// generator makes the same records in every run.
type generator struct {
	*rand.Rand
	cities int
}

const usersPerCity = 100

func newGenerator(seed uint64, users int) generator {
	return generator{rand.New(rand.NewPCG(seed, 1)), max(users/usersPerCity, 1)}
}

// vocabulary is made-up words, so that text compresses about as prose does.
var vocabulary = func() []string {
	r := rand.New(rand.NewPCG(0, 0))
	words := make([]string, 2000)
	for i := range words {
		for range 1 + r.IntN(4) {
			words[i] += string("bcdfghklmnprstvz"[r.IntN(16)]) + string("aeiou"[r.IntN(5)])
		}
	}
	return words
}()

// word favours the first words of the vocabulary.
func (g generator) word() string { return vocabulary[g.IntN(1+g.IntN(1+g.IntN(len(vocabulary))))] }

func (g generator) text(size int) string {
	var b strings.Builder
	for b.Len() < size {
		b.WriteString(g.word() + " ")
	}
	return b.String()[:size]
}

func (g generator) city() string { return fmt.Sprintf("City %d", g.IntN(g.cities)) }

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	youngest = 18
	ages     = 80 // how many different ones there are
)

// user returns a user who refers to three addresses, with keys from 1 to addresses.
func (g generator) user(id int64, addresses int) *User {
	const fiveYears = 5 * 365 * 24 * 3600 * 1e6 // in microseconds
	first := g.word()
	last := g.word()
	address := func() int64 { return 1 + g.Int64N(int64(addresses)) }
	return &User{
		ID:          id,
		Email:       fmt.Sprintf("%s.%s%d@example.com", first, last, id),
		Name:        first + " " + last,
		City:        g.city(),
		Age:         youngest + g.IntN(ages),
		Created:     epoch.Add(time.Duration(g.Int64N(fiveYears)) * time.Microsecond),
		Tags:        []string{g.word(), g.word(), g.word()},
		Bio:         g.text(120),
		AddressKeys: []int64{address(), address(), address()},
	}
}

func (g generator) address(id int64) *Address {
	return &Address{
		ID:     id,
		Street: fmt.Sprintf("%d %s Street", 1+g.IntN(200), g.word()),
		City:   g.city(),
		Zip:    fmt.Sprintf("%05d", g.IntN(100_000)),
	}
}

// generate returns n records, with ids from 1.
func generate[T any](n int, next func(id int64) *T) []*T {
	records := make([]*T, n)
	for i := range records {
		records[i] = next(int64(i + 1))
	}
	return records
}
