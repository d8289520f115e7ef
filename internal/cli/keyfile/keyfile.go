// Package keyfile reads and makes encryption keys as text. None of its errors has any of that text.
package keyfile

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/kvmap/kvmap/internal/dirsync"
	"github.com/kvmap/kvmap/internal/errs"
)

// The environment variables that give keys, and the path of a file of them.
const (
	KeysVariable = "KVMAP_KEYS"
	FileVariable = "KVMAP_KEY_FILE"
)

const (
	keySize     = 32
	maxFileSize = 64 << 10
)

// New returns a random key in hex.
func New() string {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	return hex.EncodeToString(key)
}

// Create writes a new key to a new file, for its owner alone.
func Create(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errs.New(errs.ErrExists, "%s exists, and records may need a key in it: name a new file", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(New() + "\n")
	if err := errors.Join(err, file.Sync(), file.Close(), dirsync.Parent(path)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Load returns the keys in the file at path, or without a path those that the environment gives, if any.
func Load(path string) ([][]byte, error) {
	if path != "" {
		return read(path)
	}
	path = os.Getenv(FileVariable)
	text := os.Getenv(KeysVariable)
	switch {
	case path != "" && text != "":
		return nil, errs.New(errs.ErrInvalid, "both %s and %s are set: unset one", KeysVariable, FileVariable)
	case path != "":
		return read(path)
	case text != "":
		return parse(KeysVariable, "key", strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) }))
	}
	return nil, nil
}

func read(path string) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errUnreadable(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, errUnreadable(err)
	}
	if len(data) > maxFileSize {
		return nil, errs.New(errs.ErrInvalid, "the key file is larger than 64 KiB: it should have one key on each line")
	}
	return parse("the key file", "line", strings.Split(asText(data), "\n"))
}

// errUnreadable leaves out the path, which may be a key that was given in its place.
func errUnreadable(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return errs.New(errs.ErrInvalid, "the key file cannot be read (%v): give the path of a file, not a key", err)
}

// asText removes a byte order mark, and reads the ASCII in UTF-16, which Windows PowerShell writes.
func asText(data []byte) string {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		data = bytes.ReplaceAll(data[2:], []byte{0}, nil)
	}
	return strings.TrimPrefix(string(data), "\ufeff")
}

// parse returns the keys in the parts of a source, which errors call by the names given.
func parse(source, partName string, parts []string) ([][]byte, error) {
	var keys [][]byte
	for i, part := range parts {
		part, _, _ = strings.Cut(part, "#")
		part = strings.TrimSpace(part)
		if part == "" {
			continue
		}
		key := decode(part)
		if key == nil {
			return nil, errs.New(errs.ErrInvalid, "%s %d of %s is not %d bytes in hex or base64: kvmap keygen makes a key",
				partName, i+1, source, keySize)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errs.New(errs.ErrInvalid, "%s has no key: kvmap keygen makes one", source)
	}
	return keys, nil
}

// decode returns nil for text that is no key. The length tells hex from base64.
func decode(text string) []byte {
	unpadded := strings.TrimSuffix(text, "=")
	for _, decoder := range []func(string) ([]byte, error){
		hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString,
	} {
		if key, err := decoder(unpadded); err == nil && len(key) == keySize {
			return key
		}
	}
	return nil
}
