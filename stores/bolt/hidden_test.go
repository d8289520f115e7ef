package bolt_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

// secondLeaf returns the offset of the second leaf under a branch.
func secondLeaf(content []byte, branch int) int {
	return int(binary.NativeEndian.Uint64(content[branch+16+16+8:])) * pageSize
}

func scanAll(t *testing.T, s stores.Store, r stores.Range) error {
	_, err := s.Scan(t.Context(), []stores.Range{r}, func(int, stores.Entry) (bool, error) { return true, nil })
	return err
}

func TestReadsRefuseALeafThatCountsTooFewEntries(t *testing.T) {
	content, branch := sample(t)
	leaf := secondLeaf(content, branch)
	count := binary.NativeEndian.Uint16(content[leaf+10:])
	table := leaf + 16 + 16*int(count-1)
	lastKey := content[table+int(binary.NativeEndian.Uint32(content[table+4:])):][:8]
	for _, damagedCount := range []uint16{0, count - 1} {
		file := bytes.Clone(content)
		binary.NativeEndian.PutUint16(file[leaf+10:], damagedCount)
		s := open(t, fileWith(t, file))
		_, counted := s.Count(t.Context(), stores.Range{Space: "s"})
		for call, err := range map[string]error{
			"Count":          counted,
			"Scan":           scanAll(t, s, stores.Range{Space: "s"}),
			"reverse Scan":   scanAll(t, s, stores.Range{Space: "s", Reverse: true}),
			"Scan from it":   scanAll(t, s, stores.Range{Space: "s", Start: lastKey, Limit: 1}),
			"Scan back from": scanAll(t, s, stores.Range{Space: "s", End: append(bytes.Clone(lastKey), 0), Reverse: true, Limit: 1}),
			"Get":            s.Get(t.Context(), []stores.Key{{Space: "s", Bytes: lastKey}}, func(int, stores.Entry) error { return nil }),
			"Backup":         s.Backup(t.Context(), io.Discard),
		} {
			wantCorrupt(t, fmt.Sprint(call, " with a count of ", damagedCount), []error{err})
		}
		must(t, scanAll(t, s, stores.Range{Space: "s", Limit: 3}))
		must(t, scanAll(t, s, stores.Range{Space: "s", Limit: 3, Reverse: true}))
	}
}

func TestReadsDoNotTakeAReusedPageForADamagedLeaf(t *testing.T) {
	content, _ := sample(t)
	s := open(t, fileWith(t, content))
	must(t, s.DropSpace(t.Context(), "s"))
	for range 3 {
		large := entries(0, 300)
		large.Writes[0].Value = bytes.Repeat([]byte{0xFF}, 20*pageSize)
		must(t, s.Commit(t.Context(), large))
	}
	wantCount(t, s, 300)
}

func TestALostMetaPageIsReportedUntilACommitReplacesIt(t *testing.T) {
	_, killed, _, meta := lastCommit(t)
	clear(killed[meta:][:512])
	path := fileWith(t, killed)
	s := open(t, path)
	wantCorrupt(t, "Backup", []error{s.Backup(t.Context(), io.Discard)})
	must(t, errors.Join(s.Commit(t.Context(), entries(5, 1)), s.Close()))
	must(t, open(t, path).Backup(t.Context(), io.Discard))
}

func TestDamageToTheFixedFieldsOfAMetaPageLosesNoCommit(t *testing.T) {
	_, killed, _, meta := lastCommit(t)
	copy(killed[meta+16:], "not the magic")
	if n := entriesIn(t, killed); n != 2 {
		t.Errorf("%d entries are left of 2", n)
	}
}

// Opening and closing the file would drop the locks of SQLite in this process.
func TestAnSQLiteDatabaseInUseIsNotOpened(t *testing.T) {
	path := fileWith(t, []byte("SQLite format 3\x00"))
	must(t, errors.Join(os.WriteFile(path+"-wal", nil, 0o600), os.WriteFile(path+"-shm", nil, 0o600)))
	if _, err := bolt.Open(t.Context(), path, stores.Options{}); !errors.Is(err, stores.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}
