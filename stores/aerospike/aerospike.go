// Package aerospike is a store on an Aerospike cluster, tested on the Community
// Edition 8.1. It is sharded, so neither ordered nor atomic over several keys, and
// any number of processes may share it.
//
// # URL
//
//	aerospike://[USER:PASSWORD@]HOST[:3000][,HOST[:3000]...]/NAMESPACE?durability=relaxed
//
//	durability=relaxed   is required, except to open read-only
//	prefix=NAME          keeps this store apart from others in the namespace
//	tls=true             connects over TLS, as the next two do too
//	tls_ca=FILE          trusts these certificates instead of the system's
//	tls_cert=FILE        with tls_key=FILE, the client's certificate
//
// Any other parameter is an error. The hosts are seeds, from which the client finds
// the other nodes. [New] takes the application's client instead. Logins and TLS
// exist in the paid editions only, and are untested.
//
// # Guarantees
//
// A commit is on every replica when it returns, but not yet on their disks. A
// deleted or expired record can come back after a cold restart, and both sides of a
// split cluster take writes. That is what durability=relaxed accepts.
//
// A commit is sent once. If its answer is lost, or its context ends first, it is
// [stores.ErrUnknownOutcome]. The client's dynamic configuration could turn retries
// on, so the store does not open while AEROSPIKE_CLIENT_CONFIG_URL is set.
//
// Expiry is exact to the millisecond, by the clock of the node that has the record.
// A TTL a few seconds longer reclaims the space, so writing an entry that expires
// needs nsup-period above 0. One that lasts over ten years gets no TTL. The
// namespace's default-ttl is never used. Leave default-read-touch-ttl-pct and
// eviction off: an evicted record is gone before its time.
//
// A scan returns each record that stays throughout it once, and its position stays
// valid across restarts and changes to the cluster. DropSpace truncates a set, which
// goes by the time of each record's last write, so the nodes' clocks must agree.
//
// When a node dies, calls can fail until the cluster has noticed, and a scan can
// then go on from its last position.
//
// # Limits
//
// A key has up to 4,096 bytes. A value has 5 KiB less than the namespace's
// max-record-size, which by default is 1 MiB. A namespace has up to 4,095 sets,
// and a dropped set counts until the servers restart.
//
// A get takes one request to each node for each 5,000 keys, in parallel. A commit
// takes one request, and a read before it if it has several checks, or a check and
// a delete. A scan or count goes over the index of the whole namespace, unless the
// set has enable-index. In a large namespace, turn that on for every small set,
// those that begin with $ included. A store has up to 8 scan requests under way, and
// the rest wait. A node refuses those of all clients past its query-threads-limit.
//
// Without an earlier deadline, a request for one key fails after 10 seconds, and a
// bulk get, or a scan that hears nothing, after a minute.
//
// # Records on the server
//
// Each space is the set of the same name, or PREFIX/NAME. If that is over 63 bytes,
// or the name has anything but letters, digits and _-.$, a ~ and a hash stand for
// the name.
//
// A key that is one string, one integer that fits int64, or one run of bytes is
// Aerospike's key of that type, so its digest is the one that other clients compute.
// Any other key is stored as the bytes of its encoding, under a digest that no key
// of those types has: RIPEMD-160 of the set's name, the bytes 0 and 4, and the
// encoding. Other clients reach such a record by its digest or by a scan.
//
// The key is always stored with the record. The bins are:
//
//	value     the entry's value
//	stamp     16 random bytes, new with each write, which conditional writes compare
//	expires   the Unix time in milliseconds, if the entry expires
//	space     the space's name, if the set is named by a hash
//
// Other programs may read these sets and must not write to them. Reading a record
// that lacks the bins is [stores.ErrCorrupt], and Spaces leaves out sets of such records.
//
// # From a digest to a key
//
// The server's logs name a record by its digest alone. [ParseDigest] reads one,
// [RecoverKey] finds its key, and [ReadRecord] its record. [DigestOf] and
// [EntryDigest] go the other way, and need no server.
package aerospike

import (
	"context"
	"regexp"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/merge"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

func init() { stores.Register("aerospike", Open) }

const (
	maxKey = 4096
	// recordOverhead covers a record's header, set name and small bins.
	recordOverhead = 1024
)

var (
	// A namespace's name goes into info commands, which have no quoting.
	namespacePattern = regexp.MustCompile(`^[\w$.-]{1,31}$`)
	prefixPattern    = regexp.MustCompile(`^[\w-]{0,32}$`)
)

// Config is what a URL says beside its hosts, for [New].
type Config struct {
	stores.Options
	// Namespace is one of those in the servers' configuration.
	Namespace string
	// Prefix is up to 32 ASCII letters, digits, _ and -, or empty for none.
	Prefix string
	// Relaxed is durability=relaxed.
	Relaxed bool
}

func (c Config) validate() error {
	switch {
	case !namespacePattern.MatchString(c.Namespace):
		return stores.Errorf(stores.ErrInvalid,
			"name an Aerospike namespace, as in aerospike://HOST/NAMESPACE: up to 31 ASCII letters, digits and _-.$")
	case !prefixPattern.MatchString(c.Prefix):
		return stores.Errorf(stores.ErrInvalid, "a prefix is up to 32 ASCII letters, digits, _ and -")
	case !c.Relaxed && !c.ReadOnly:
		return stores.Errorf(stores.ErrUnsupported,
			"Aerospike's Community Edition confirms a write before it is on disk, and has no durable deletes, "+
				"so a crash can lose a write and a cold restart can bring back a deleted record: "+
				"accept that with durability=relaxed in the URL")
	case strings.TrimSpace(as.AEROSPIKE_CLIENT_CONFIG_URL) != "":
		return stores.Errorf(stores.ErrUnsupported,
			"the Aerospike client's dynamic configuration could make it send a commit twice: unset AEROSPIKE_CLIENT_CONFIG_URL")
	}
	return nil
}

// Open connects to the cluster that url names.
func Open(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
	u, err := remote.ParseURL(url, "3000", "prefix")
	if err != nil {
		return nil, err
	}
	if u.Params.Has("namespace") {
		return nil, stores.Errorf(stores.ErrInvalid,
			"an Aerospike URL has its namespace as the path: to share one among stores, use the parameter prefix")
	}
	config := Config{Options: opts, Namespace: u.Path, Prefix: u.Params.Get("prefix"), Relaxed: u.Relaxed}
	if err := config.validate(); err != nil {
		return nil, err
	}
	client, err := connect(ctx, u)
	if err != nil {
		return nil, err
	}
	return open(ctx, newClientRef(client, client.Close), config)
}

// New returns a store on the application's client, which Close leaves open. The
// client's default policies do not apply to the store.
func New(ctx context.Context, client *as.Client, config Config) (stores.Store, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	return open(ctx, newClientRef(client, func() {}), config)
}

// guardedStore is what Open and New return. It lets [RecoverKey] and [ReadRecord] reach the store
// behind [remote.Guard].
type guardedStore struct {
	stores.Store
	engine *store
}

// store is the driver behind [remote.Guard].
type store struct {
	*clientRef
	layout
	getter    *merge.Getter
	scanSlots chan struct{} // a semaphore, with an element for each scan request under way
	maxValue  int
}

func open(ctx context.Context, ref *clientRef, config Config) (stores.Store, error) {
	s := &store{clientRef: ref, layout: newLayout(config.Namespace, config.Prefix), scanSlots: make(chan struct{}, maxScans)}
	s.getter = merge.New(s.fetch)
	maxRecord, err := s.maxRecordSize(ctx)
	if err != nil {
		ref.close()
		return nil, err
	}
	s.maxValue = max(maxRecord-maxKey-recordOverhead, recordOverhead)
	return guardedStore{remote.Guard(s, config.Options), s}, nil
}

func (s *store) Capabilities() stores.Capabilities {
	return stores.Capabilities{MaxKey: maxKey, MaxValue: s.maxValue}
}

func (s *store) Close() error {
	s.getter.Wait()
	s.close()
	return nil
}
