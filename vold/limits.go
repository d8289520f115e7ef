package vold

import "time"

// DefaultLifetime is how long a record lives unless [Config] says otherwise.
const DefaultLifetime = 2 * time.Minute

// docs/vold.md states these limits.
const (
	maxURL     = 64 << 10
	maxHeaders = 2 * maxURL // with the URL, so that a long one gets the handler's answer
	maxBody    = 2 << 20
	maxKeys    = 1000
	maxActive  = 1024 // requests at once

	// A key and its source fit the shortest key of any store, PostgreSQL's.
	maxKey    = 2000
	maxSource = 255
	// A lookup checks a range for each level, and etcd takes 128 checks.
	maxDepth = 64

	maxRecord = 256 << 10
	maxReply  = 32 << 20
	// A record and a value count for this much beside their text, which is about
	// what they take in memory and in markup.
	recordOverhead, valueOverhead = 128, 16

	// maxMemory is for all requests, beyond the freeMemory of each. Readers have a
	// fixed part of it, and the bodies and replies share the rest.
	maxMemory, freeMemory = 256 << 20, 64 << 10
	sharedMemory          = maxMemory - maxReaders*readerMemory
	// A body is copied on its way to the store, and so is a record that is rewritten.
	bodyCopies, rewriteCopies = 4, 3

	// So many requests may read whole scans at once. Of those so many may take
	// several, and of those so many may have a prefix.
	maxReaders, maxSearches, maxListings = 24, 20, 16
	// pageMemory is a page from a server, 2 MiB and one more record. A scan with a small
	// limit gets a whole one too, if it has to pass over expired records.
	pageMemory = 2<<20 + maxRecord
	// readerMemory is what a reader holds before it can count it: the records at
	// which the mapper's All ends a scan, 4 MiB and one more, and a page.
	readerMemory = 4<<20 + maxRecord + pageMemory
	// recordMemory is the most that a record takes, as stored and decoded, and oneGet
	// how many of those fit a reader's memory.
	recordMemory = 2 * maxRecord
	oneGet       = readerMemory / recordMemory
	// shortScan is the records that a lookup first asks for while the readers are busy.
	shortScan = 3
	// The mapper's All reads so many records from a store in one call, and so
	// many bytes with room to spare.
	oneScan, oneScanBytes = 256, 1 << 20

	shortestToken = 16
)

const (
	storeTimeout  = 10 * time.Second
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = time.Minute
	idleTimeout   = 2 * time.Minute
	// shutdownTimeout outlasts a request that waits for the store.
	shutdownTimeout = storeTimeout + 5*time.Second
)
