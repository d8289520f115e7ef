package codectest

import (
	"testing"

	"github.com/kvmap/kvmap/codec/msgpack"
)

// reusing cannot go through Check, whose concurrent calls would race on it.
type reusing struct {
	msgpack.Codec
	buffer []byte
}

func (r *reusing) Marshal(v any) ([]byte, error) {
	payload, err := r.Codec.Marshal(v)
	r.buffer = append(r.buffer[:0], payload...)
	return r.buffer, err
}

func TestAReusedBufferIsFound(t *testing.T) {
	if checkNothingOverwritten(new(reusing)) == nil {
		t.Error("no error")
	}
}
