package servertest

import (
	"io"
	"iter"
)

// stream yields one direction of a connection in chunks, until a read fails. The bool is
// true for part of a request or reply, and false for control traffic such as a ping.
// A chunk is valid until the next one is read.
type stream = iter.Seq2[[]byte, bool]

// rawStream is for a protocol without control traffic.
func rawStream(r io.Reader) stream {
	return func(yield func([]byte, bool) bool) {
		buffer := make([]byte, 64<<10)
		for {
			n, err := r.Read(buffer)
			if err != nil {
				return
			}
			if !yield(buffer[:n], true) {
				return
			}
		}
	}
}

const (
	http2PrefaceSize = 24 // what a client sends before its first frame
	http2HeaderSize  = 9  // three bytes of length, the type, the flags and four bytes of stream ID

	http2TypeData    = 0
	http2TypeHeaders = 1
)

// http2Stream yields the preface and then whole frames, so that pings and window
// updates are not counted as requests.
func http2Stream(r io.Reader, prefaceSize int) stream {
	return func(yield func([]byte, bool) bool) {
		preface := make([]byte, prefaceSize)
		if _, err := io.ReadFull(r, preface); err != nil {
			return
		}
		if !yield(preface, false) {
			return
		}
		for {
			frame, err := readHTTP2Frame(r)
			if err != nil {
				return
			}
			frameType := frame[3]
			if !yield(frame, frameType == http2TypeData || frameType == http2TypeHeaders) {
				return
			}
		}
	}
}

// readHTTP2Frame returns a frame with its header.
func readHTTP2Frame(r io.Reader) ([]byte, error) {
	header := make([]byte, http2HeaderSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	length := int(header[0])<<16 | int(header[1])<<8 | int(header[2])
	frame := make([]byte, http2HeaderSize+length)
	copy(frame, header)
	if _, err := io.ReadFull(r, frame[http2HeaderSize:]); err != nil {
		return nil, err
	}
	return frame, nil
}
