package dump

import (
	"bytes"
	"testing"
)

func TestTemporaryFileIsEncrypted(t *testing.T) {
	f, err := newTempFile()
	if err != nil {
		t.Fatal(err)
	}
	defer f.close()
	const text = "a marked value, of an odd length."
	for range 3 {
		if _, err := f.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	raw := make([]byte, f.size)
	if _, err := f.file.ReadAt(raw, 0); err != nil || bytes.Contains(raw, []byte("marked")) {
		t.Errorf("the file has %q, %v", raw, err)
	}
	read := make([]byte, len(text))
	if _, err := f.ReadAt(read, int64(len(text))); err != nil || string(read) != text {
		t.Errorf("read %q, %v", read, err)
	}
}
