// Package scalesuite counts what each operation costs on a sharded MongoDB cluster: requests,
// shards touched and conflicts, from the servers' own statistics. This prints the tables of
// docs/scaling.md:
//
//	go test -v ./internal/testing/scalesuite -shards 1,2,4
package scalesuite
