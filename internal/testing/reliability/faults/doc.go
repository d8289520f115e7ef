// Package faults has only tests. They run each public operation once to learn its
// calls to the store, and then again for each of those calls and each way in
// which it can fail. Every outcome is held to what the operation promises.
//
//	go test ./internal/testing/reliability/faults -v -long -seed 1
package faults
