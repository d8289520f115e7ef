package sqlite

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/kvmap/kvmap/stores"
)

var errLostCommits = stores.Errorf(stores.ErrCorrupt, "the -wal file is damaged, and SQLite has dropped the commits from there on: "+
	"restore the database from a backup, or accept the loss by opening it to write and closing it")

// checkWAL returns errLostCommits if the WAL is damaged before its last commit. SQLite takes any
// invalid frame for a write that a crash cut short, and ignores the rest. But a crash leaves at
// most one unfinished commit, so a frame written after a commit's end proves that the commit had
// returned. Damage to the last commit cannot be told from a crash.
func (s *session) checkWAL() error {
	path, err := s.walPath()
	if err != nil || path == "" {
		return err
	}
	first, err := findWALGap(path)
	if err != nil || first == nil {
		return err
	}
	// A frame that is being written looks like a gap too, but not in two reads.
	second, err := findWALGap(path)
	if err != nil || second == nil || *second != *first {
		return err
	}
	return errLostCommits
}

// The WAL's layout is in https://sqlite.org/fileformat.html#the_write_ahead_log.
const (
	walHeaderSize   = 32
	frameHeaderSize = 24
	maxPageSize     = 1 << 16
)

// walHeader is the start of the WAL. Its salt changes each time SQLite reuses the file.
type walHeader [walHeaderSize]byte

func (h *walHeader) pageSize() uint32 { return binary.BigEndian.Uint32(h[8:]) }

func (h *walHeader) salt() []byte { return h[16:24] }

func (h *walHeader) checksum() walChecksum { return walChecksum(h[24:]) }

// sum continues a checksum over data.
func (h *walHeader) sum(from walChecksum, data []byte) (sum walChecksum) {
	var order binary.ByteOrder = binary.LittleEndian
	if h[3]&1 != 0 {
		order = binary.BigEndian
	}
	a := binary.BigEndian.Uint32(from[:])
	b := binary.BigEndian.Uint32(from[4:])
	for ; len(data) >= 8; data = data[8:] {
		a += order.Uint32(data) + b
		b += order.Uint32(data[4:]) + a
	}
	binary.BigEndian.PutUint32(sum[:], a)
	binary.BigEndian.PutUint32(sum[4:], b)
	return sum
}

type walChecksum [8]byte

// walFrame is a frame's header, followed by its page.
type walFrame []byte

func (f walFrame) endsCommit() bool { return binary.BigEndian.Uint32(f[4:]) != 0 }

func (f walFrame) salt() []byte { return f[8:16] }

func (f walFrame) checksum() walChecksum { return walChecksum(f[16:]) }

// walGap is an invalid frame that is followed by a finished commit. A frame of -1 stands for the
// header.
type walGap struct {
	header walHeader
	frame  int
}

// findWALGap returns the first gap in a WAL, or nil if it has none.
func findWALGap(path string) (*walGap, error) {
	file, err := os.Open(path) // SQLite has no locks on this file
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	gap, err := readToWALGap(bufio.NewReaderSize(file, 2*maxPageSize))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, nil
	}
	return gap, err
}

// readToWALGap reads until it has found a gap. Running out of input is an error.
func readToWALGap(r io.Reader) (*walGap, error) {
	var h walHeader
	if _, err := io.ReadFull(r, h[:]); err != nil {
		return nil, err
	}
	if h.sum(walChecksum{}, h[:24]) != h.checksum() || h.pageSize() > maxPageSize {
		return gapAtHeader(r, h)
	}
	frame := make(walFrame, frameHeaderSize+h.pageSize())
	previous := h.checksum()
	var gap *walGap
	afterCommit := false
	for i := 0; ; i++ {
		if _, err := io.ReadFull(r, frame); err != nil {
			return nil, err
		}
		current := bytes.Equal(frame.salt(), h.salt()) // and not left from an earlier use of the file
		valid := current && h.sum(h.sum(previous, frame[:8]), frame[frameHeaderSize:]) == frame.checksum()
		if valid && afterCommit && gap != nil {
			return gap, nil
		}
		if !valid && gap == nil {
			gap = &walGap{h, i}
		}
		previous = frame.checksum()
		afterCommit = frame.endsCommit()
	}
}

// gapAtHeader decides whether an invalid header is damaged, or was cut short by a crash. SQLite
// syncs a header before it writes any frame with its salt. So the header was once whole if the
// first frame has its salt, or has a salt that makes its checksum right.
func gapAtHeader(r io.Reader, h walHeader) (*walGap, error) {
	frame := make(walFrame, frameHeaderSize)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	withFramesSalt := append(bytes.Clone(h[:16]), frame.salt()...)
	written := h != walHeader{}
	if written && (bytes.Equal(frame.salt(), h.salt()) || h.sum(walChecksum{}, withFramesSalt) == h.checksum()) {
		return &walGap{h, -1}, nil
	}
	return nil, nil
}
