package vold

import "time"

// DefaultLifetime is how long a record lives unless [Config] says otherwise.
const DefaultLifetime = 2 * time.Minute

// Limits on requests and replies, which docs/vold.md states. Sizes are in bytes.
const (
	maxURL = 64 << 10
	// maxHeaders includes the URL. It is well above maxURL, so that a long URL is
	// refused by the handler, with an explanation, and not by net/http.
	maxHeaders = 2 * maxURL
	maxBody    = 2 << 20
	maxKeys    = 1000 // in one request
	maxActive  = 1024 // requests at once

	// A key and its source must fit the lowest limit on keys of any store, PostgreSQL's.
	maxKey    = 2000
	maxSource = 255
	// maxDepth is the levels of a scope. A lookup checks a range for each level, and
	// etcd takes 128 checks in a commit.
	maxDepth = 64

	maxRecord = 256 << 10
	maxReply  = 32 << 20
	// A record and a value count for this much beside their text, which is about
	// what they take in memory and in markup.
	recordOverhead = 128
	valueOverhead  = 16

	minTokenLength = 16
)

// The budget for memory. The readLimiter gives out a fixed part of it to reads of
// the store. Bodies and replies take memoryShares of the rest.
const (
	maxMemory    = 256 << 20
	sharedMemory = maxMemory - maxReaders*readerMemory
	// uncountedMemory is what each request may use outside the budget.
	uncountedMemory = 64 << 10

	// A body, or a record that is rewritten, is copied on its way to the store, and
	// counts this many times.
	bodyCopies    = 4
	rewriteCopies = 3

	// maxReaders is how many requests may run full-sized scans at once. Of those,
	// maxMultiScans may need several scans, and of those maxPrefixScans may have a prefix.
	maxReaders     = 24
	maxMultiScans  = 20
	maxPrefixScans = 16

	// pageMemory is the largest page that a database server returns: 2 MiB and one
	// more record. A scan with a small limit gets a whole page too, if it has to pass
	// over expired records.
	pageMemory = 2<<20 + maxRecord
	// readerMemory is the most that a scan holds before the handler can count it: a
	// page, and the 4 MiB and one more record at which the mapper's All ends a scan.
	readerMemory = 4<<20 + maxRecord + pageMemory
	// recordMemory is the most that a record takes, in its stored and decoded forms together.
	recordMemory = 2 * maxRecord
	keysPerGet   = readerMemory / recordMemory

	// The mapper's All reads up to recordsPerScan records in one call to the store.
	// Records of bytesPerScan in all are sure to come in one call.
	recordsPerScan = 256
	bytesPerScan   = 1 << 20
	// recordsPerShortScan is what a lookup asks for first while the readLimiter is busy.
	recordsPerShortScan = 3
)

const (
	storeTimeout  = 10 * time.Second
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = time.Minute
	idleTimeout   = 2 * time.Minute
	// shutdownTimeout leaves time for a request that is waiting for the store.
	shutdownTimeout = storeTimeout + 5*time.Second

	// scrapeTimeout is the longest that GET /metrics waits for the store.
	scrapeTimeout = 2 * time.Second
	// Counting the keys takes a scan, so one count serves the scrapes of countInterval.
	countInterval = time.Minute
	countTimeout  = time.Minute
)
