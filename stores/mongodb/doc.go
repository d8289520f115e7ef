// Package mongodb is a store on a MongoDB replica set or sharded cluster, version 8.0 or
// later. It is ordered and atomic, and any number of processes may share it.
//
// # URL
//
//	mongodb://[USER:PASSWORD@]HOST[:27017][,HOST[:27017]...][/DATABASE][?PARAMETERS]
//	mongodb+srv://[USER:PASSWORD@]HOST[/DATABASE][?PARAMETERS]
//
//	namespace=NAME                  keeps this store apart from others (by default "default")
//	timeout=30s                     the longest that a request may take, with its retries
//	durability=relaxed              accepts a replica set that can lose a commit
//	readConcernLevel=linearizable   has a majority confirm each read
//
// The database is "kvmap" unless the URL names one. MongoDB's options for the connection work
// too, such as replicaSet, authSource, tlsCAFile and maxPoolSize. w, journal and readPreference
// may only be majority, true and primary. retryReads and retryWrites change nothing. Any other
// parameter is an error. [New] takes the application's client instead.
//
// # Opening
//
// Open creates the collections kvmap.NAMESPACE.entries, .slots, .changes and .heads with their
// indexes, and on a cluster shards them by the hash of _id. Several processes may do so at once.
// A read-only store creates nothing.
//
// It refuses, with [stores.ErrUnsupported], a standalone server, a direct connection to one of
// several members, and a replica set or shard without writeConcernMajorityJournalDefault, which
// the in-memory engine cannot have. A replica set may have arbiters, but commits then stop
// sooner when members fail. A shard may not: MongoDB refuses its commits across shards.
// A URL that names one shard of a sharded namespace, and not the routers, is refused too.
//
// A read-only store needs the role read. Any other needs readWrite, and on a replica set the
// action replSetGetConfig, unless it is relaxed. On a cluster, the first Open needs enableSharding.
//
// # Guarantees
//
// A commit is one transaction, in a majority's journals when it returns, and is never applied
// twice. MongoDB gives snapshot isolation, and the store adds what makes commits serializable.
// They share no document unless they name the same key. One that checks a range announces it
// to the other writers, and holds up those that write inside the range.
//
// Reads go to the primary, and see only what a majority has. A primary that is cut off from the
// majority answers until it steps down, by default for up to 10 seconds. If another is elected
// meanwhile, a read from the old one misses the new one's commits, though no commit that checks such a
// read can succeed. readConcernLevel=linearizable rules that out for reads outside snapshots,
// and makes each wait for a write.
//
// A read is sent again after an election or a lost connection, and is [stores.ErrUnavailable]
// once the timeout has passed. A count and DropSpace may run for longer.
//
// Expiry goes by the clock of the primary or the router, which the store reads every 10 seconds
// while it meets entries that expire. A TTL index removes an entry a minute or two later.
//
// A snapshot reads at one cluster time, and holds nothing on the server. It is
// [stores.ErrSnapshotLost] once it is older than minSnapshotHistoryWindowInSeconds, by default 5 minutes.
//
// # Logs
//
// A commit inserts one document with its entries, and updates a head that no concurrent commit
// shares. Followers poll the heads, and take the order of commits from the oplog. One that is
// further behind than the oplog gets [stores.ErrTooOld]. On a cluster they need MongoDB 8.2.1.
//
// # Limits
//
// A key has up to 4,096 bytes and a value 15 MiB. A commit has up to 20,000 checks and
// writes, where an append counts as two, and 16 MiB.
//
// A get takes one round trip for each 10,000 keys, to the shards that have them. A scan takes one
// to every shard for each 128 ranges that do not overlap, with up to 10,000 entries in all, or 1,000
// for one range without a limit. If some have more entries than their limits, the rest may take one
// each, eight at a time. A reply has at most 16 MiB. A count takes one round trip, and Spaces one
// for each space. A commit of keys takes two.
package mongodb
