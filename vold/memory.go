package vold

import (
	"io"
	"sync/atomic"
)

// memoryShare is one request's part of the memory for bodies and replies. Its first
// uncountedMemory bytes are left out of the total, so that large requests cannot
// crowd out small ones.
type memoryShare struct {
	total *atomic.Int64 // of all requests
	size  int
}

// resize sets the size of the share. It fails if the share grew and the total is
// now over the limit. Even then the bytes count, until release.
func (s *memoryShare) resize(size int) error {
	growth := max(size, uncountedMemory) - max(s.size, uncountedMemory)
	s.size = size
	if growth == 0 {
		return nil
	}
	total := s.total.Add(int64(growth))
	if growth > 0 && total > sharedMemory {
		return unavailable("other large requests take up the server's memory, and nothing was changed: try again")
	}
	return nil
}

func (s *memoryShare) release() {
	_ = s.resize(0) // only growth can fail
}

// countedBody adds to a request's memoryShare as its body arrives.
type countedBody struct {
	body   io.Reader
	memory *memoryShare
}

func (c countedBody) Read(p []byte) (int, error) {
	n, readErr := c.body.Read(p)
	if err := c.memory.resize(c.memory.size + n*bodyCopies); err != nil {
		return n, err
	}
	return n, readErr
}
