package record

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/format/crypt"
)

type encryptedVector struct {
	Entity                                              string
	Crypt                                               *crypt.Params
	EncryptionKey, Key, Payload, Envelope, Hash, Cursor []byte
}

func loadEncrypted(t *testing.T, entity string) (encryptedVector, *crypt.Cipher) {
	t.Helper()
	text, err := os.ReadFile("testdata/encrypted.json")
	if err != nil {
		t.Fatal(err)
	}
	var v encryptedVector
	if err := json.Unmarshal(text, &v); err != nil {
		t.Fatal(err)
	}
	ring, err := crypt.NewKeyring(v.EncryptionKey)
	if err != nil {
		t.Fatal(err)
	}
	c, err := ring.Unlock(entity, v.Crypt)
	if err != nil {
		t.Fatal(err)
	}
	return v, c
}

// The vector was made with Python's cryptography package.
func TestEncryptedVector(t *testing.T) {
	v, c := loadEncrypted(t, "users")
	r, err := NewSealer(v.Entity).With(Protection{Cipher: c}).Open(v.Key, v.Envelope)
	if err != nil || !bytes.Equal(r.Payload, v.Payload) {
		t.Errorf("payload %x, %v", r.Payload, err)
	}
	if got := c.AppendHash(nil, v.Payload); !bytes.Equal(got, v.Hash) {
		t.Errorf("hash %x", got)
	}
	if got, err := c.OpenCursor(nil, v.Cursor); err != nil || !bytes.Equal(got, v.Payload) {
		t.Errorf("cursor %x, %v", got, err)
	}
	if id, ok := KeyID(v.Envelope); !ok || id != v.Crypt.Write {
		t.Errorf("key ID %s", id)
	}
}

func TestProtectedPayloadsOutliveLaterOnes(t *testing.T) {
	v, c := loadEncrypted(t, "users")
	for _, p := range []Protection{{Compress: true}, {Cipher: c}, {Compress: true, Cipher: c}} {
		s := NewSealer("users").With(p)
		var buffer Buffer
		opened := map[int][]byte{}
		for _, n := range []int{0, 1, 63, 64, 65, 1000, 2, 3, 40_000, 1001} {
			value, err := s.Seal(nil, v.Key, Record{Codec: "plugin", Payload: bytes.Repeat([]byte{byte(n)}, n)})
			if err != nil || n >= 1000 && p.Compress != (len(value) < n) {
				t.Fatalf("%d bytes became %d, %v", n, len(value), err)
			}
			var r Record
			if err := s.OpenInto(&r, &buffer, v.Key, value); err != nil {
				t.Fatal(err)
			}
			opened[n] = r.Payload
		}
		for n, payload := range opened {
			if !bytes.Equal(payload, bytes.Repeat([]byte{byte(n)}, n)) {
				t.Errorf("the payload of %d bytes has changed", n)
			}
		}
	}
}

func TestForgedRecordsAreRefused(t *testing.T) {
	v, c := loadEncrypted(t, "users")
	_, other := loadEncrypted(t, "others")
	users := NewSealer("users").With(Protection{Cipher: c})
	refuses := func(s Sealer, key, value []byte, cause string) {
		t.Helper()
		value = bytes.Clone(value)
		binary.BigEndian.PutUint32(value[checksumStart:], s.checksum(key, value))
		if _, err := s.Open(key, value); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%x: got %v, want %q", value, err, cause)
		}
	}
	for i := bodyStart; i < len(v.Envelope); i++ {
		changed := bytes.Clone(v.Envelope)
		changed[i] ^= 2
		refuses(users, v.Key, changed, "")
		refuses(users, v.Key, v.Envelope[:i], "")
	}
	refuses(users, v.Key, append([]byte{v.Envelope[0] | compressedFlag}, v.Envelope[1:]...), "authentication")
	refuses(users, []byte("moved"), v.Envelope, "authentication")
	refuses(NewSealer("others").With(Protection{Cipher: other}), v.Key, v.Envelope, "authentication")
	refuses(users, v.Key, users.Append(nil, v.Key, Record{Codec: Msgpack, Payload: v.Payload}), "in clear")

	bomb := users.Append(nil, v.Key, Record{Codec: Msgpack, Payload: binary.AppendUvarint(nil, 1<<30)})
	bomb[0] |= compressedFlag
	refuses(NewSealer("users"), v.Key, bomb, "would decompress")
}
