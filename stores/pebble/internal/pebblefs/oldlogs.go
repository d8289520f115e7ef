package pebblefs

import (
	"strings"
	"sync"
)

// oldLogs lists the logs that Pebble asks to remove as it opens. Their removal is postponed,
// since Pebble may not have made a new log yet. A crash would then leave none, and that counts as damage.
type oldLogs struct {
	mu     sync.Mutex
	names  []string
	opened bool
}

// postpone reports whether removing the file has to wait for Opened.
func (l *oldLogs) postpone(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened || !strings.HasSuffix(name, ".log") {
		return false
	}
	l.names = append(l.names, name)
	return true
}

// Opened says that Pebble is open, and so that the name of its new log is on the disk.
func (fs *FS) Opened() {
	fs.oldLogs.mu.Lock()
	fs.oldLogs.opened = true
	fs.oldLogs.mu.Unlock()
	for _, name := range fs.oldLogs.names {
		_ = fs.Remove(name) // the next Open removes it too
	}
}
