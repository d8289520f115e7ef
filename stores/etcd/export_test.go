package etcd

import "testing"

// ListFewEntries makes the followers of a test go over a log's keys again after n entries.
func ListFewEntries(t *testing.T, n int) {
	usual := maxBacklog
	maxBacklog = n
	t.Cleanup(func() { maxBacklog = usual })
}
