package main

// operation is a row of the report.
type operation struct {
	name    string
	targets []target
	writes  bool
}

// target is how many times faster, or smaller, a contender is to be than the
// best of some peers. A ratio of 0 reports the comparison without a target.
type target struct {
	contender string
	ratio     float64
	peers     []string
}

var (
	allPeers   = []string{byHand, boltHold, badgerHold, gormSQLite}
	bboltPeers = []string{byHand, boltHold}
)

// reads returns a read at which kvmap on bolt is to beat all peers by ratio.
func reads(name string, ratio float64) operation {
	return operation{name: name, targets: []target{{onBolt, ratio, allPeers}}}
}

// writes returns a write with two targets. kvmap on bolt is compared with the peers
// on bbolt, which sync twice in a commit as it does, and on Pebble with all peers.
func writes(name string, bolt, pebble float64) operation {
	return operation{name: name, targets: []target{{onBolt, bolt, bboltPeers}, {onPebble, pebble, allPeers}}, writes: true}
}

// mixed returns one of YCSB's workloads. All are timed as writes are, so that their rows compare.
func mixed(name string) operation {
	return operation{name: name, targets: []target{{onBolt, 2, allPeers}}, writes: true}
}

var (
	opGet     = reads("get by key", 2.5)
	opGetMany = reads("get 100 keys", 2)
	opUnique  = reads("unique lookup", 2)
	opEqual   = reads("index equality, 100 rows", 2)
	opRange   = reads("range, ordered, limit 20", 2)
	opJoin    = reads("join, 100 users and 300 addresses", 2)
	opScan    = reads("filtered scan without an index", 1.5)
	opCount   = reads("count by index", 1)

	opLoad          = writes("load, per record", 1, 2.5)
	opLoadAddresses = writes("load without indexes, per record", 0, 0)
	opInsert        = writes("durable insert, 1 writer", 1, 1.2)
	opInsertShared  = operation{"durable inserts, 64 writers", []target{{onBolt, 2, allPeers}, {onPebble, 10, allPeers}}, true}
	opUpdate        = writes("update of an indexed field, 1,000 a batch", 1, 2)

	opSize = operation{name: "size on disk, compacted", targets: []target{{onPebble, 1, allPeers}}}
)
