// Package follower checks that a replica which is kept up by Watch ends with exactly the
// records of its source, whatever happens to the writers, the follower and the server.
// It has only tests. docs/testing.md describes them.
package follower
