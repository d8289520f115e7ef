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

	// maxMemory is for the bodies and replies of all requests, beyond the
	// freeMemory of each. A body is copied on its way to the store.
	maxMemory, freeMemory, bodyCopies = 256 << 20, 64 << 10, 4
	maxListings                       = 16 // lookups with a prefix that read at once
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
