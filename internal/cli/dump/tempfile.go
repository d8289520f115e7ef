package dump

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"slices"
)

// tempFile is a temporary file that is only appended to. The input may be for an encrypted
// entity, so the file is encrypted, with AES-CTR under a key that never leaves memory.
type tempFile struct {
	file   *os.File
	cipher cipher.Block
	size   int64
	buffer []byte
}

func newTempFile() (*tempFile, error) {
	var key [32]byte
	_, _ = rand.Read(key[:]) // it never fails
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "kvmap-import-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, not even a killed process leaves it behind.
	_ = os.Remove(file.Name())
	return &tempFile{file: file, cipher: block}, nil
}

func (f *tempFile) close() {
	_ = errors.Join(f.file.Close(), os.Remove(f.file.Name())) // nothing of it is needed
}

// Write appends p.
func (f *tempFile) Write(p []byte) (int, error) {
	f.buffer = slices.Grow(f.buffer[:0], len(p))[:len(p)]
	f.keyStream(f.size).XORKeyStream(f.buffer, p)
	n, err := f.file.WriteAt(f.buffer, f.size)
	f.size += int64(n)
	return n, err
}

// ReadAt implements [io.ReaderAt].
func (f *tempFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	f.keyStream(offset).XORKeyStream(p[:n], p[:n])
	return n, err
}

// keyStream encrypts or decrypts the bytes from an offset of the file on.
func (f *tempFile) keyStream(offset int64) cipher.Stream {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(f.cipher, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	return stream
}
