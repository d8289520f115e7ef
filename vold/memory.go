package vold

import (
	"io"
	"net/http"
	"sync/atomic"
)

// share is one request's part of the memory for bodies and replies. The first
// freeMemory bytes are not counted, so large requests cannot crowd out small ones.
type share struct {
	total *atomic.Int64
	size  int
}

// resize makes the share so many bytes, or refuses if that leaves the total
// too large. The bytes count either way, until a resize to 0.
func (s *share) resize(size int) error {
	more := max(size, freeMemory) - max(s.size, freeMemory)
	s.size = size
	if more != 0 && s.total.Add(int64(more)) > sharedMemory && more > 0 {
		return refuse(http.StatusServiceUnavailable, "other large requests take up the server's memory, and nothing was changed: try again")
	}
	return nil
}

// countedBody adds to a share as a body arrives.
type countedBody struct {
	body  io.Reader
	share *share
}

func (c countedBody) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	if full := c.share.resize(c.share.size + n*bodyCopies); full != nil {
		return n, full
	}
	return n, err
}
