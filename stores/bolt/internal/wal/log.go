package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/kvmap/kvmap/internal/dirsync"
)

// ErrUnsynced marks the failure of an Append whose commit a later Replay may find.
var ErrUnsynced = errors.New("the log could not be synced")

const (
	// A sync is quickest when it overwrites blocks that the file has, since the file system
	// then has nothing of its own to record. So small frames have zeros written ahead of them.
	maxSmallFrame = 64 << 10
	maxZeros      = 1 << 20
	// maxKeptBuffer keeps one large commit from holding memory.
	maxKeptBuffer = 4 << 20
)

// Log appends commits to a file. It is for one goroutine at a time.
//
// The commits between two calls of Rotate are a generation. A generation overwrites
// all but the one before it, so the file is never much larger than a few of them.
type Log struct {
	file   *os.File
	last   Position
	buffer []byte

	fileSize int64 // as it is on the disk
	written  int64 // the file is a hole from here on
	current  extent
	previous extent
	size     int // of the current generation's frames
}

// extent is a range of the file that holds all of a generation.
type extent struct{ start, end int64 }

// Create makes an empty log that is on the disk, with the permissions of the store's file.
// It replaces any file at path.
func Create(path string, store fs.FileInfo) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, store.Mode().Perm())
	if err != nil {
		return nil, err
	}
	l := &Log{file: file, last: Position{Log: newID()}, written: blockSize}
	l.Rotate()
	if err := l.initialize(store); err != nil {
		return nil, errors.Join(err, l.Close(), os.Remove(path))
	}
	return l, nil
}

func newID() ID { return ID(1 + rand.Uint64N(math.MaxUint64)) }

func (l *Log) initialize(store fs.FileInfo) error {
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	if !sameDevice(info, store) {
		// A file that is mounted into a container by itself outlives the directory around it.
		return fmt.Errorf("%s would not be on the same device as its store", l.file.Name())
	}
	if _, err := l.file.WriteAt(label(l.last.Log), 0); err != nil {
		return err
	}
	if err := l.grow(minFileSize); err != nil {
		return err
	}
	return dirsync.Parent(l.file.Name())
}

// grow syncs the file's new size before any frame relies on it. That lets Replay tell
// a truncated file from an append that a crash cut short.
func (l *Log) grow(size int64) error {
	if err := l.file.Truncate(size); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	l.fileSize = size
	return nil
}

// Last returns the position after the last commit.
func (l *Log) Last() Position { return l.last }

// Size returns the bytes that the current generation takes.
func (l *Log) Size() int { return l.size }

// Rotate starts a new generation. The one before the generation that it ends must no longer be needed.
func (l *Log) Rotate() {
	l.previous = l.current
	l.current = extent{start: blockSize, end: blockSize}
	l.size = 0
}

// Append writes the parts as one commit, which must not be empty, and syncs it. Unless an
// error matches ErrUnsynced, the commit is not in the log. After any error, do not append again.
func (l *Log) Append(parts [][]byte) error {
	h := header{Position: l.last}
	h.Sequence++
	for _, part := range parts {
		h.length += len(part)
	}
	size := paddedSize(h.length)
	if err := l.makeRoom(int64(size) + blockSize); err != nil { // and for the header that follows
		return err
	}
	h.offset = l.current.end
	h.fileSize = l.fileSize
	if err := l.writeFrame(h, parts); err != nil {
		return err
	}
	l.last = h.Position
	l.current.end += int64(size)
	l.size += size

	// The next commit's header says that this one was synced, so damage to it will not pass for
	// a crash. It goes there early, without a sync, and the commit stands even if that fails.
	h.Sequence++
	h.offset = l.current.end
	h.length = 0
	_, _ = l.file.WriteAt(h.append(l.buffer[:0]), h.offset)
	return nil
}

// makeRoom prepares size bytes at the end of the current extent.
func (l *Log) makeRoom(size int64) error {
	if l.current.end < l.previous.end && l.current.end+size > l.previous.start {
		if l.size == 0 {
			l.current.start = l.previous.end
		}
		l.current.end = l.previous.end
	}
	end := l.current.end + size
	if end > l.fileSize {
		if err := l.grow(2 * end); err != nil {
			return err
		}
	}
	if end <= l.written {
		return nil
	}
	if size <= maxSmallFrame {
		end = min(end+min(l.written, maxZeros), l.fileSize)
		if _, err := l.file.WriteAt(make([]byte, end-l.written), l.written); err != nil {
			return err
		}
	}
	l.written = end
	return nil
}

func (l *Log) writeFrame(h header, parts [][]byte) error {
	frame := h.append(slices.Grow(l.buffer[:0], frameSize(h.length)))
	for _, part := range parts {
		frame = append(frame, part...)
	}
	frame = appendChecksum(frame)
	if len(frame) <= maxKeptBuffer {
		l.buffer = frame
	}
	// The rest of the last block is left as it is, so a write that fails has not written the checksum.
	if _, err := l.file.WriteAt(frame, h.offset); err != nil {
		return err
	}
	if err := syncData(l.file); err != nil {
		return fmt.Errorf("%w: %w", ErrUnsynced, err)
	}
	return nil
}

// Close closes the file, and leaves it in place.
func (l *Log) Close() error { return l.file.Close() }
