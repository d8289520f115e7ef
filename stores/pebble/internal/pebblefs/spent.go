package pebblefs

import (
	"strings"
	"sync"
)

// spentLogs holds back the logs that Pebble removes as it opens, which it may do before
// it has made a new one. A crash would then leave no log, and that counts as damage.
type spentLogs struct {
	mu     sync.Mutex
	names  []string
	opened bool
}

// hold reports whether the file has to wait for Opened.
func (s *spentLogs) hold(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened || !strings.HasSuffix(name, ".log") {
		return false
	}
	s.names = append(s.names, name)
	return true
}

// Opened says that Pebble is open, and so that the name of its new log is on the disk.
func (fs *FS) Opened() {
	fs.spent.mu.Lock()
	fs.spent.opened = true
	fs.spent.mu.Unlock()
	for _, name := range fs.spent.names {
		_ = fs.Remove(name) // the next Open removes it too
	}
}
