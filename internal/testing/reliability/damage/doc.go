// Package damage checks what a flipped bit, a zeroed sector or a truncation in a
// stored file can do. Its tests run on Linux, in child processes with capped memory.
//
//	go test ./internal/testing/reliability/damage -v [-long] [-seed N]
package damage
