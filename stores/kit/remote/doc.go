// Package remote has the parts of a driver whose engine answers requests, as a server
// does. An engine in the same process can use them too.
//
// # Refusing calls
//
// [Guard] wraps a driver's store, and makes the refusals that need no engine: a context
// that has ended, a closed store, a write to a read-only one, and a batch beyond the
// capabilities. It also makes Close wait for the calls under way.
//
// # Scanning in pages
//
// An ordered engine implements [Pager], which reads the first entries of some ranges.
// [Scan] makes the contract's Scan of that. It asks for further pages, passes over expired
// entries, keeps to limits, and works out where a scan resumes. A driver that streams
// its rows, and so has no pages to hand over, tracks each range with a [Cursor] instead.
//
// # Outages
//
// [Unreachable] tells a failure of the network from a client's other errors. A driver adds
// its engine's own signs of an outage, and marks such an error with [Unavailable].
//
// # URLs
//
// [ParseURL] reads a URL with a login, several hosts, a namespace and TLS, in the form
// that kvmap's own drivers take. Where the engine's client parses the URL, [SplitURL]
// vets its form and [ReadParams] reads kvmap's parameters. Their errors match [stores.ErrInvalid], and never show
// a password.
package remote
