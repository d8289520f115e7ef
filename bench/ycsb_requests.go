package main

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
)

// action is what a YCSB request does.
type action uint8

const (
	actRead action = iota
	actUpdate
	actInsert
	actScan
	actModify // read, modify and write
)

// ycsbMix is one of YCSB's core workloads: a share of one kind of read, and the rest
// one kind of write.
type ycsbMix struct {
	name        string
	readShare   float64
	read, write action
	// latest favours the newest users, where the default is the scrambled Zipfian distribution.
	latest bool
}

// ycsbMixes has those that insert last, so that the others see the same number of users
// in every contender.
var ycsbMixes = []ycsbMix{
	{name: "A: 50% reads, 50% updates", readShare: 0.5, read: actRead, write: actUpdate},
	{name: "B: 95% reads, 5% updates", readShare: 0.95, read: actRead, write: actUpdate},
	{name: "C: reads only", readShare: 1, read: actRead},
	{name: "F: 50% reads, 50% read-modify-writes", readShare: 0.5, read: actRead, write: actModify},
	{name: "D: 95% reads of the latest, 5% inserts", readShare: 0.95, read: actRead, write: actInsert, latest: true},
	{name: ycsbScans, readShare: 0.95, read: actScan, write: actInsert},
}

const (
	ycsbScans   = "E: 95% scans, 5% inserts"
	longestScan = 100
)

// request is one step of a client.
type request struct {
	action action
	rows   uint8 // of a scan
	// offset counts from the first user, or back from the newest in a mix that favours the latest.
	offset int32
}

// requests returns a list of n requests for each client, the same in every run.
func (m ycsbMix) requests(users, n int) (lists [ycsbClients][]request) {
	offset := scrambledZipfian(users)
	if m.latest {
		offset = newZipfian(float64(users), zeta(users)).rank
	}
	for client := range lists {
		r := rand.New(rand.NewPCG(uint64(m.name[0]), uint64(client)))
		lists[client] = make([]request, n)
		for i := range n {
			next := request{action: m.write, rows: uint8(1 + r.IntN(longestScan)), offset: int32(offset(r))}
			if r.Float64() < m.readShare {
				next.action = m.read
			}
			lists[client][i] = next
		}
	}
	return lists
}

// zipfSkew is YCSB's exponent. The standard library's generator needs one above 1.
const zipfSkew = 0.99

// zeta returns the sum of the weights of the first n ranks.
func zeta(n int) (sum float64) {
	for i := range n {
		sum += math.Pow(float64(i+1), -zipfSkew)
	}
	return sum
}

// zipfian draws ranks by the approximation that YCSB uses, from Gray and others, "Quickly
// Generating Billion-Record Synthetic Databases". It is exact for the first two ranks.
type zipfian struct {
	items    float64
	total    float64 // the weight of all ranks
	firstTwo float64 // the weight of ranks 0 and 1
	eta      float64
}

func newZipfian(items, total float64) zipfian {
	firstTwo := zeta(2)
	return zipfian{items, total, firstTwo, (1 - math.Pow(2/items, 1-zipfSkew)) / (1 - firstTwo/total)}
}

// rank returns a number below items, of which 0 is the likeliest.
func (z zipfian) rank(r *rand.Rand) int64 {
	u := r.Float64()
	switch weight := u * z.total; {
	case weight < 1:
		return 0
	case weight < z.firstTwo:
		return 1
	}
	return int64(min(z.items*math.Pow(1-z.eta*(1-u), 1/(1-zipfSkew)), z.items-1))
}

// scrambledZipfian returns a source of numbers below n, whose popular ones lie apart. As in
// YCSB it hashes a rank among ten billion, so the likeliest has about 4% of draws for any large n.
func scrambledZipfian(n int) func(*rand.Rand) int64 {
	const zetaOfTenBillion = 26.469028
	z := newZipfian(1e10, zetaOfTenBillion)
	return func(r *rand.Rand) int64 {
		hash := fnv.New64a()
		hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(z.rank(r))))
		return int64(hash.Sum64() % uint64(n))
	}
}
