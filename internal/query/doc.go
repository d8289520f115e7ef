// Package query plans and runs queries over an entity's records and indexes. It
// reads documents, and needs no Go entity type.
//
// A query goes through three steps:
//
//  1. Binding (bind.go) turns the conditions of a [Spec] into predicates. Each
//     comparison becomes a set of spans: ranges of encoded values.
//  2. Planning (plan.go, branch.go) picks the access paths to read, which are
//     indexes or the records themselves, and how the results get their order.
//  3. A [Cursor] runs the [Plan] a chunk at a time. It finds candidate keys
//     (source.go, merge.go), then reads and tests their records (records.go).
//
// The same spans drive the scan of an index and the test of a record, so an index
// cannot change a result.
package query
