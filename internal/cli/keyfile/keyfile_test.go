package keyfile_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/keyfile"
)

var (
	first  = bytes.Repeat([]byte{0xfb}, 32)
	second = bytes.Repeat([]byte{0xfe}, 32)
)

func load(t *testing.T, text string) ([][]byte, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return keyfile.Load(path)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	a := hex.EncodeToString(first)
	b := base64.StdEncoding.EncodeToString(second)
	for name, text := range map[string]string{
		"plain":      a + "\n" + b + "\n",
		"notepad":    "\ufeff" + strings.ToUpper(a) + "\r\n\r\n" + b,
		"comments":   "# new\n " + a + " # since May\n\t" + base64.RawURLEncoding.EncodeToString(second) + "\n\n",
		"powershell": "\xff\xfe" + strings.Join(strings.Split(a+"\r\n"+b+"\r\n", ""), "\x00") + "\x00",
	} {
		keys, err := load(t, text)
		if err != nil || !slices.EqualFunc(keys, [][]byte{first, second}, bytes.Equal) {
			t.Errorf("%s: got %x, %v", name, keys, err)
		}
	}
}

func TestErrorsShowNoKey(t *testing.T) {
	key := keyfile.New()
	_, short := load(t, key+"\n"+key[:62])
	_, empty := load(t, "\n")
	_, misplaced := keyfile.Load(key)
	for want, err := range map[string]error{"line 2": short, "has no key": empty, "not a key": misplaced} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key[:8]) {
			t.Errorf("want %q and no key, got %v", want, err)
		}
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv(keyfile.FileVariable, "")
	t.Setenv(keyfile.KeysVariable, hex.EncodeToString(first)+", "+hex.EncodeToString(second))
	keys, err := keyfile.Load("")
	if err != nil || !slices.EqualFunc(keys, [][]byte{first, second}, bytes.Equal) {
		t.Errorf("got %x, %v", keys, err)
	}
	t.Setenv(keyfile.FileVariable, "keys")
	if _, err := keyfile.Load(""); err == nil || !strings.Contains(err.Error(), "both") {
		t.Errorf("with both variables: %v", err)
	}
}
