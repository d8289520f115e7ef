package servertest

import (
	"io"
	"iter"
)

// pieces yields a stream's bytes, and whether each piece is part of a request
// or reply rather than the upkeep of the connection.
type pieces = iter.Seq2[[]byte, bool]

func chunks(r io.Reader) pieces {
	return func(yield func([]byte, bool) bool) {
		buffer := make([]byte, 64<<10)
		for {
			if n, err := r.Read(buffer); err != nil || !yield(buffer[:n], true) {
				return
			}
		}
	}
}

const (
	http2Preface = 24 // bytes that a client sends before its first frame
	http2Header  = 9
	http2Headers = 1 // the type of HEADERS, which follows that of DATA
)

// frames splits HTTP/2, whose pings and window updates would pass for requests.
func frames(r io.Reader, preface int) pieces {
	return func(yield func([]byte, bool) bool) {
		frame, err := readMore(r, nil, preface)
		for payload := false; err == nil && yield(frame, payload); {
			frame, err = readMore(r, frame[:0], http2Header)
			if err == nil {
				payload = frame[3] <= http2Headers
				frame, err = readMore(r, frame, int(frame[0])<<16|int(frame[1])<<8|int(frame[2]))
			}
		}
	}
}

func readMore(r io.Reader, b []byte, n int) ([]byte, error) {
	b = append(b, make([]byte, n)...)
	_, err := io.ReadFull(r, b[len(b)-n:])
	return b, err
}
