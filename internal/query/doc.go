// Package query runs queries over an entity's records and indexes. It reads
// documents, and needs no Go entity type.
//
// A query goes through three steps:
//
//  1. Package cond binds the conditions of a [Spec]. Each comparison becomes a set of
//     ranges of encoded values, which package span defines.
//  2. Package planner picks the access paths to read, which are indexes or the records
//     themselves, and how the results get their order. It does so once for each
//     shape of query.
//  3. A [Cursor] runs the [Plan] a chunk at a time. It finds candidate keys
//     (source.go, merge.go, ordered.go, intersect.go), then reads and tests their records
//     (records.go). It changes to another index that proves shorter (choose.go).
//     It divides a large scan among idle cores (parallel.go).
//
// The same spans drive the scan of an index and the test of a record, so an index
// cannot change a result.
package query
