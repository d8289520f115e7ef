package main

// operation is a row of the report.
type operation struct {
	// kind lets -only choose several rows by one word.
	kind    string
	name    string
	targets []target
}

// The kinds of operations.
const (
	kindLoad  = "loading"
	kindSize  = "sizes"
	kindRead  = "reading"
	kindWrite = "writing"
	kindYCSB  = "YCSB"
)

// target is how many times faster, or smaller, a contender is to be than the
// best of some peers. A ratio of 0 reports the comparison without a target.
type target struct {
	contender string
	ratio     float64
	peers     []string
}

// targetUsers is the size from which the targets hold in full.
const targetUsers = 100_000

// least returns the lead that meets the target in a section. With fewer users, and with
// other records, kvmap on bolt only has to be level with its peers.
func (t target) least(s *section) float64 {
	if s.fullTargets {
		return t.ratio
	}
	if t.contender == onBolt {
		return min(t.ratio, 1)
	}
	return 0
}

// mostSlowdown is how many times as long as alone a read on bolt may take beside a writer.
const mostSlowdown = 1.25

var allPeers = []string{byHand, boltHold, badgerHold, gormSQLite}

// leads returns the targets of kvmap's two stores. Pebble's are the leads that it is to keep.
func leads(bolt, pebble float64) []target {
	return []target{{onBolt, bolt, allPeers}, {onPebble, pebble, allPeers}}
}

// mixed returns one of YCSB's workloads. Its 99th percentile is also to be no worse than
// that of the fastest peer.
func mixed(name string) operation { return operation{kindYCSB, name, leads(2, 0)} }

var (
	opLoad          = operation{kindLoad, "load, per record", leads(2.5, 3.5)}
	opLoadAddresses = operation{kindLoad, "load without indexes, per record", leads(1, 1)}
	opSize          = operation{kindSize, "size on disk, compacted", leads(0, 1.5)}

	opGet          = operation{kindRead, "get by key", leads(2, 0)}
	opGetMany      = operation{kindRead, "get 100 keys", leads(2, 0)}
	opUnique       = operation{kindRead, "unique lookup", leads(2, 0)}
	opEqual        = operation{kindRead, "index equality, 100 rows", leads(2, 0)}
	opRange        = operation{kindRead, "range, ordered, limit 20", leads(2, 0)}
	opJoin         = operation{kindRead, "join, 100 users and 300 addresses", leads(2, 0)}
	opScan         = operation{kindRead, "filtered scan without an index", leads(1.5, 0)}
	opCount        = operation{kindRead, "count by index", leads(1, 0)}
	opBesideWriter = operation{kindWrite, "reads beside a steady writer", leads(0, 0)}

	opInsert       = operation{kindWrite, "durable insert, 1 writer", leads(1.5, 1.5)}
	opInsertShared = operation{kindWrite, "durable inserts, 64 writers", leads(3, 2.9)}
	opUpdate       = operation{kindWrite, "update of an indexed field, 1,000 a batch", leads(2, 2.1)}
)

// On a server the raw client fetches bytes and decodes nothing, so it is the limit.
var (
	nearRawClient = []target{{onServer, 1 / 1.2, []string{rawClient}}}
	nearRawCommit = []target{{onServer, 1 / 1.5, []string{rawClient}}}
	levelWithPeer = []target{{onServer, 1, []string{serverPeer}}}
	twiceThePeer  = []target{{onServer, 2, []string{serverPeer}}}
	gainOfCache   = []target{{withCache, 0, []string{onServer}}}

	opServerLoad          = operation{kindLoad, opLoad.name, levelWithPeer}
	opServerLoadAddresses = operation{kindLoad, opLoadAddresses.name, levelWithPeer}
	opRawGet              = operation{kindRead, opGet.name, nearRawClient}
	opRawGetMany          = operation{kindRead, opGetMany.name, nearRawClient}
	opRawInsert           = operation{kindWrite, opInsert.name, nearRawCommit}
	opServerJoin          = operation{kindRead, opJoin.name, twiceThePeer}
	opReaders             = operation{kindRead, "gets by 64 readers", twiceThePeer}
	opZipf                = operation{kindRead, "Zipf gets, a warm cache with room for all", gainOfCache}
	opZipfTight           = operation{kindRead, "Zipf gets, room for a quarter", gainOfCache}
)
