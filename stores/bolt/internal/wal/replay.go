package wal

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Damage is an error that says why a file is not the log that was asked for, or not all of it.
type Damage string

func (d Damage) Error() string { return string(d) }

// ErrTooShort is the damage of a log that ends before a commit that it is known to have had.
const ErrTooShort = Damage("is an older copy, or has lost its end")

// Replay calls apply with each commit that follows from, in order, and returns the position
// after the last. apply may keep the bytes. A commit that a crash cut short is left out.
//
// The last commit may never have been synced. With writable, it is on the disk when Replay returns.
func Replay(path string, from Position, writable bool, apply func(commit []byte) error) (Position, error) {
	flag := os.O_RDONLY
	if writable {
		flag = os.O_RDWR
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return Position{}, err
	}
	defer file.Close()
	found, err := scan(file)
	if err != nil {
		return Position{}, err
	}
	if err := found.check(from); err != nil {
		return Position{}, err
	}

	for at := from; ; at.Sequence++ {
		sequence := at.Sequence + 1
		h := found.commits[sequence]
		frame, err := readFrame(file, h)
		if err != nil {
			return Position{}, err
		}
		if frame == nil && sequence < found.highest {
			return Position{}, Damage(fmt.Sprintf("is damaged at commit %d", sequence))
		}
		if frame == nil {
			return at, nil
		}
		if sequence == found.highest {
			if err := syncAgain(file, frame, h.offset, writable); err != nil {
				return Position{}, err
			}
		}
		if err := apply(frame[headerSize : len(frame)-checksumSize]); err != nil {
			return Position{}, err
		}
	}
}

// Holder returns the ID of the log at path if it has any commit, and otherwise 0.
func Holder(path string) (ID, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	found, err := scan(file)
	if err != nil || len(found.commits) == 0 {
		return 0, err
	}
	return found.id, nil
}

// contents is what the headers in a file say. Frames are found by their headers alone,
// so damage to one does not hide those after it.
type contents struct {
	id       ID // or 0 if the label is damaged
	size     int64
	wantSize int64
	commits  map[uint64]header // by their numbers
	highest  uint64            // the number in any header
	latest   uint64            // the number in a header that has a commit
}

func scan(file *os.File) (*contents, error) {
	c := &contents{wantSize: minFileSize, commits: map[uint64]header{}}
	buffer := make([]byte, 64*blockSize)
	for {
		n, err := file.ReadAt(buffer, c.size)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if c.size == 0 {
			c.id = parseLabel(buffer[:n])
		}
		if n == 0 || c.id == 0 {
			return c, nil
		}
		for i := 0; i < n; i += blockSize {
			if h, ok := parseHeader(buffer[i:n], c.size+int64(i), c.id); ok {
				c.add(h)
			}
		}
		c.size += int64(n)
	}
}

func (c *contents) add(h header) {
	c.wantSize = max(c.wantSize, h.fileSize)
	c.highest = max(c.highest, h.Sequence)
	if h.length > 0 {
		c.commits[h.Sequence] = h
		c.latest = max(c.latest, h.Sequence)
	}
}

func (c *contents) check(from Position) error {
	switch {
	case c.id == 0:
		return Damage("is empty, or damaged at its start")
	case c.id != from.Log:
		return Damage("belongs to another file, or to another time")
	case c.size < c.wantSize:
		return Damage(fmt.Sprintf("is truncated to %d of %d bytes", c.size, c.wantSize))
	case c.latest < from.Sequence:
		return ErrTooShort
	}
	return nil
}

// readFrame returns nil unless h starts an intact commit.
func readFrame(file *os.File, h header) ([]byte, error) {
	if h.length <= 0 || h.offset+int64(frameSize(h.length)) > h.fileSize {
		return nil, nil
	}
	frame := make([]byte, frameSize(h.length))
	if _, err := file.ReadAt(frame, h.offset); err != nil {
		return nil, err
	}
	if !hasChecksum(frame) {
		return nil, nil
	}
	return frame, nil
}

// syncAgain writes the frame over itself first, since after a failed sync Linux keeps
// the pages in memory and no later sync writes them.
func syncAgain(file *os.File, frame []byte, offset int64, writable bool) error {
	if !writable {
		_ = file.Sync() // some systems refuse this on a file that is open for reading
		return nil
	}
	if _, err := file.WriteAt(frame, offset); err != nil {
		return err
	}
	return file.Sync()
}
