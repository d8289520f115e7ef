package dump

import (
	"bufio"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/kvmap/kvmap/internal/errs"
)

// AsUTF8 returns r without its byte-order mark, and converted if that says UTF-16.
// The decoders of x/text would put U+FFFD in the place of what is malformed.
func AsUTF8(r io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(r, bufferSize)
	mark, err := buffered.Peek(len(markUTF8))
	var order binary.ByteOrder
	switch {
	case err != nil && err != io.EOF:
		return failingReader{err}
	case string(mark) == markUTF8:
		_, _ = buffered.Discard(len(mark)) // they are in the buffer
		return buffered
	case len(mark) >= 2 && binary.LittleEndian.Uint16(mark) == markUTF16:
		order = binary.LittleEndian
	case len(mark) >= 2 && binary.BigEndian.Uint16(mark) == markUTF16:
		order = binary.BigEndian
	default:
		return buffered
	}
	_, _ = buffered.Discard(2)
	return bufio.NewReaderSize(transform.NewReader(buffered, fromUTF16{order: order}), bufferSize)
}

// The byte-order mark: in UTF-8, and as a unit of UTF-16.
const (
	markUTF8  = "\ufeff"
	markUTF16 = 0xfeff
)

// failingReader returns an error that was met before the first Read.
type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

var errBadUTF16 = errs.New(errs.ErrInvalid, "the input is malformed UTF-16: it has a surrogate without its pair, or ends within a character")

// fromUTF16 is a transform.Transformer that refuses malformed input.
type fromUTF16 struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (f fromUTF16) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		r, size := f.decode(src[read:])
		switch {
		case size == 0 && !atEOF:
			return written, read, transform.ErrShortSrc
		case size <= 0:
			return written, read, errBadUTF16
		case len(dst)-written < utf8.UTFMax:
			return written, read, transform.ErrShortDst
		}
		written += utf8.EncodeRune(dst[written:], r)
		read += size
	}
	return written, read, nil
}

// decode returns the size 0 for a character that is cut short, and -1 for a bad one.
func (f fromUTF16) decode(src []byte) (r rune, size int) {
	if len(src) < 2 {
		return 0, 0
	}
	r = rune(f.order.Uint16(src))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(src) < 4 {
		return 0, 0
	}
	r = utf16.DecodeRune(r, rune(f.order.Uint16(src[2:])))
	if r == utf8.RuneError {
		return 0, -1
	}
	return r, 4
}
