// Package etcd is a store on an etcd cluster, version 3.4 or later. It is ordered
// and atomic, and any number of processes may share it.
//
// # URL
//
//	etcd://[USER:PASSWORD@]HOST[:2379][,HOST[:2379]...][?PARAMETERS]
//
//	namespace=NAME       keeps this store apart from others (by default "default")
//	tls=true             connects over TLS, as the next two do too
//	tls_ca=FILE          trusts these certificates instead of the system's
//	tls_cert=FILE        with tls_key=FILE, the client's certificate
//	max_txn_ops=N        the cluster's --max-txn-ops, if that is above 128
//	durability=relaxed   is accepted, and changes nothing
//
// Any other parameter is an error. [New] takes the application's client instead.
//
// # Guarantees
//
// A commit is one transaction, on a majority's disks when it returns. (A client
// cannot see --unsafe-no-fsync.) Reads are linearizable. A commit whose answer is
// lost is [stores.ErrUnknownOutcome] and is not sent again.
//
// A member that has no leader refuses a call at once. The store tries the members
// in turn for a second, and then fails with nothing written. A member takes an
// election timeout or two to notice that it is cut off. A commit that it accepts
// meanwhile may yet be applied, and is ErrUnknownOutcome after etcd's own timeout
// of about 7 seconds. Every timeout matches [context.DeadlineExceeded].
//
// etcd does not tell its time, so expiry goes by the clock of each process that
// reads or commits. A lease removes an expired entry, with or without a store
// open, within about 5 seconds or a sixteenth of its lifetime, whichever is more.
// Once a commit has taken an entry for expired, no other that read it can write,
// however late it arrives or slow its clock is. So beside a process whose clock is
// ahead, the others cannot change an entry in that much of the end of its life.
//
// A transaction that scanned a range conflicts with changes in that range, and not
// with writes beside it. There are two exceptions, both after a delete elsewhere in
// the space: if etcd has been compacted past the scan, and if such deletes never
// pause while the transaction's ranges have more keys than fit one request (20,000,
// or 1.5 MiB with its writes, and fewer beside more than about 90 checks).
//
// A snapshot reads at one revision, and holds nothing on the server. It outlasts a lost
// connection, and is [stores.ErrSnapshotLost] once etcd is compacted past it.
//
// # Logs
//
// Commits that append to one log neither wait for each other nor conflict. Each puts
// its entries under new keys, and their revisions order them. A user needs no further grant.
// At the quota, a commit that appends counts as one that adds data, even if it otherwise only deletes.
//
// A follower has a watch, on the store's connection. It goes on over another member if its
// own is lost, and is [stores.ErrUnavailable] if none answers. One that starts over 5,000
// revisions back, or before a compaction, first reads the stored entries. That lists all the log's
// keys once for each 131,072 entries that it yields, and reports a gap anywhere among them before
// it yields any.
//
// etcd removes an entry only once all those before it have expired too. A commit takes a second
// attempt, with a longer lease, if the log has an entry that expires over two seconds after its own.
//
// # Limits
//
// A key has up to 4,096 bytes and a value 1 MiB. A commit has up to 128 checks and
// writes, where an append counts as two, and 1.25 MiB. It may check ranges in up to
// 62 spaces, and where entries expire it has at most 126 checks.
//
// etcd keeps every old value until it is compacted, and takes no more writes at
// 2 GiB. The store never compacts, since that would cut off other users of the
// cluster's history. Run etcd with --auto-compaction-retention. A commit that meets
// the quota is [stores.ErrUnknownOutcome], since etcd may have applied it. At the
// quota, DropSpace and commits that only delete still work, except on etcd from
// 3.5.33 and 3.6.14, which also refuses the marker that a delete must leave.
//
// A get takes one round trip for each 128 keys. A scan takes one for each 128
// ranges, with up to 10,000 entries from each, or 1,000 without a limit. It drops a
// reply of more than 2 MiB, or 8 KiB for each entry of a larger limit, and asks for
// less. The server reads a whole range for each page of a reverse scan. A commit
// takes one round trip, and another if it needs a new lease or finds an expired
// entry where it demands none. It takes two more after a delete in a space where it
// checks a range. A count takes one, and is a scan in a space that has had entries
// that expire.
//
// # Keys on the server
//
// Every key begins with kvmap/NAMESPACE/ and goes on with one of these:
//
//	entry/SPACE KEY   an entry, with a blank between its space and its key
//	entry/LOG KEY     a log's entry, whose key is its expiry, its commit's ID and its place there
//	entry/LOG \xff    the ID of the log's last commit; the key's version counts the commits
//	deleted/SPACE     empty, and written by each commit that deletes in the space
//	expiring/SPACE    empty, and there if the space has had entries that expire
//	horizon           the latest time up to which a commit has treated entries as expired
//	never/N           must not exist: a commit fails by updating it
package etcd

import (
	"cmp"
	"context"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/merge"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

func init() { stores.Register("etcd", Open) }

const (
	defaultMaxTxnOps = 128
	maxKey           = 4096
)

// Config is what a URL's parameters say, for [New].
type Config struct {
	stores.Options
	// Namespace is up to 57 ASCII letters, digits, _ and -, or empty for "default".
	Namespace string
	// MaxTxnOps is the cluster's --max-txn-ops: 128 or more, or 0 for 128.
	MaxTxnOps int
}

// Open connects to the cluster that url names.
func Open(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
	u, err := remote.ParseURL(url, "2379", "max_txn_ops")
	if err != nil {
		return nil, err
	}
	maxOps, err := strconv.Atoi(cmp.Or(u.Params.Get("max_txn_ops"), "0"))
	if err != nil {
		return nil, stores.Errorf(stores.ErrInvalid, "max_txn_ops must be a number")
	}
	if u.Path != "" {
		return nil, stores.Errorf(stores.ErrInvalid, "an etcd URL has no path: use the parameter namespace")
	}
	if (u.User == "") != (u.Password == "") {
		return nil, stores.Errorf(stores.ErrInvalid, "an etcd URL has both a user and a password, or neither")
	}
	client, err := newClient(u)
	if err != nil {
		return nil, err
	}
	s, err := open(ctx, client, Config{Options: opts, Namespace: u.Namespace, MaxTxnOps: maxOps}, client.Close)
	if err != nil {
		_ = client.Close() // the first error says more
		return nil, err
	}
	return s, nil
}

// New returns a store on the connection of the application's client, which Close
// leaves open. It bypasses whatever wraps the client's KV, such as a key prefix.
//
// On etcd before 3.4.28, a client with a password cannot renew its login by itself.
// So on 3.4, New wraps such a client's Auth: call it before other goroutines use
// the client.
func New(ctx context.Context, client *clientv3.Client, config Config) (stores.Store, error) {
	enableRenewal(ctx, client)
	return open(ctx, client, config, func() error { return nil })
}

// store is the driver behind [remote.Guard].
type store struct {
	kv          pb.KVClient
	watcher     pb.WatchClient
	leases      *leases
	getter      *merge.Getter
	keys        keyspace
	maxOps      int          // the cluster's --max-txn-ops
	closeClient func() error // does nothing if the client is the application's
	at          moment       // what reads see
}

func open(ctx context.Context, client *clientv3.Client, config Config, closeClient func() error) (stores.Store, error) {
	namespace, err := remote.Namespace(config.Namespace)
	if err != nil {
		return nil, err
	}
	conn := client.ActiveConnection()
	s := &store{
		kv:          pb.NewKVClient(conn),
		watcher:     pb.NewWatchClient(conn),
		leases:      newLeases(pb.NewLeaseClient(conn)),
		closeClient: closeClient,
		keys:        keyspace("kvmap/" + namespace + "/"),
		maxOps:      cmp.Or(config.MaxTxnOps, defaultMaxTxnOps),
	}
	if s.maxOps < defaultMaxTxnOps {
		return nil, stores.Errorf(stores.ErrInvalid, "max_txn_ops must be at least %d", defaultMaxTxnOps)
	}
	s.getter = merge.New(s.fetch)
	// A read shows that the cluster answers, and lets this user in.
	if _, err := s.read(ctx, rangeOp(&pb.RangeRequest{Key: []byte(s.keys)})); err != nil {
		return nil, err
	}
	return remote.Guard(s, config.Options), nil
}

// Capabilities leaves a sixth of etcd's 1.5 MiB request for what Commit adds.
func (s *store) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true, Logs: true,
		MaxKey: maxKey, MaxValue: 1 << 20, MaxBatchOps: s.maxOps, MaxBatchBytes: 1<<20 + 1<<18,
	}
}

func (s *store) Close() error {
	s.getter.Wait()
	return s.closeClient()
}
