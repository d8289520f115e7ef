// Package scale holds the tests of size and endurance: that work on millions of
// records takes bounded memory, and that a long mixed load leaks nothing.
//
// The long forms are chosen by a flag, and print their figures:
//
//	go test ./internal/testing/reliability/scale -v -timeout 0 -args -long
package scale
