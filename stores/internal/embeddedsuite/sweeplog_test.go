package embeddedsuite_test

import (
	"bytes"
	"encoding/binary"
	"log"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
)

func TestASweepThatKeepsFailingIsLoggedOnce(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // where slog's default logger writes
	synctest.Test(t, func(t *testing.T) {
		const pageSize = 8 << 10
		url := newURL(t, "bolt")
		s := open(t, url, stores.Options{})
		value := bytes.Repeat([]byte("expiring"), 500)
		write(t, s, stores.Write{Space: "sessions", Key: number(1), Value: value, Expires: time.Now().Add(time.Second).UnixMilli()})
		must(t, s.Close())

		path := strings.TrimPrefix(url, "bolt:")
		file, err := os.ReadFile(path)
		must(t, err)
		leaf := file[bytes.Index(file, value)/pageSize*pageSize:]
		binary.NativeEndian.PutUint64(leaf, 1<<40) // its ID
		must(t, os.WriteFile(path, file, 0o600))

		open(t, url, stores.Options{})
		time.Sleep(5 * time.Second)
	})
	if text := logged.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "sessions") || !strings.Contains(text, "damaged") {
		t.Errorf("the log has %q, want one line with the space and the cause", text)
	}
}
