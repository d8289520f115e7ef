package storetest

import (
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// binaryKeys trouble engines that take keys for text, end them at a zero byte,
// or find the end of a prefix by adding one.
var binaryKeys = []string{
	"\x00", "\x00\x00", "\x00\xff", "\x01", " ", "%", "'", "(a", "*", "+", "-", "1", "1.0", "A", "[a",
	"a", "a\x00", "a\x00\x00", "a\x00b", "a ", "ab", "a\xff", "a\xff\xff", "b", "{a}", "\x7f", "\x80",
	"é", "e\u0301", "\xfe", "\xff", "\xff\x00", "\xff\xff",
}

func newStoreIsEmpty(s *harness) {
	s.verifyGet(keyOf(home, "a"))
	s.verifySpace(home)
	s.verifyScan(0)
	s.must("Commit of an empty batch", s.commit(nil))
	s.verifyAll()
}

func writesReplaceAndDelete(s *harness) {
	s.fill(home, "other")
	deleteWithValue := stores.Write{Space: home, Key: []byte("a"), Value: []byte("ignored"), Delete: true}
	for _, w := range []stores.Write{
		put(home, "a", "first"), put(home, "a", "a longer value"), put(home, "a", "short"), put(home, "a", "short"),
		remove(home, "a"), remove(home, "a"), put(home, "a", "back"), deleteWithValue,
	} {
		s.write(w)
		s.verifyGet(keyOf(home, "a"))
		s.verifyAll()
	}
}

func keysAndValuesAreBinary(s *harness) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	s.fill(home, binaryKeys...)
	s.write(
		put(home, "every byte", string(everyByte)),
		put(home, "zero", "\x00"),
		stores.Write{Space: home, Key: []byte("nil")},
		stores.Write{Space: home, Key: []byte("empty"), Value: []byte{}},
	)
	s.verifyAll()
	s.wantHolds("Present on an empty value", present(home, "nil"))
	s.wantFails("Absent on an empty value", absent(home, "empty"))
}

func getVisitsEachPlace(s *harness) {
	s.fill(home, "a", "b")
	s.fill("others", "a")
	keys := []stores.Key{
		keyOf(home, "b"), keyOf(home, "missing"), keyOf("others", "a"), keyOf(home, "a"), keyOf("unwritten", "a"),
		keyOf(home, "b"), keyOf(home, "b"), keyOf("others", "b"),
		{Space: home, Bytes: []byte("a"), Fresh: true}, {Space: home, Bytes: []byte("a"), Stamp: true},
	}
	s.verifyGet(keys...)
	s.verifyGet(keys...)

	last := len(keys) - 1
	check := stores.Check{Kind: stores.Unchanged, Space: home, Key: []byte("a")}
	s.must("Get", s.store.Get(s.ctx, keys, func(i int, e stores.Entry) error {
		if i == last {
			check.Stamp = e.Stamp
		}
		return nil
	}))
	s.wantHolds("the stamp of a repeated key that asks for it in one place", check)
}

func impossibleKeysAreAbsent(s *harness) {
	longestKey := strings.Repeat("k", s.longestKey())
	s.write(put(home, longestKey, "v"), put(longestSpace, "a", "v"), put(home, "a", "v"))
	s.verifyGet(
		keyOf(home, ""), stores.Key{Space: home}, keyOf(home, longestKey+"k"), keyOf(home, "a"),
		keyOf("", "a"), keyOf(longestSpace+"n", "a"), keyOf(home+"\x00", "a"), keyOf(home+" ", "a"),
	)
}

var longestSpace = strings.Repeat("n", stores.MaxSpace)

// oddSpaces trouble engines that fold case, cut names short, join a name to a
// key, or put a name in a query or a pattern.
var oddSpaces = []string{
	"a", "A", "ab", "a$1", "a$10", "$a", "a:", "a:b", "a/", "a/b", "a.b", "a_", "a%", "a*", "a?", "[a]", "{a}", "{}",
	"a'", `a"`, "a`", `a\`, `a";--`, "a');--", "$1", "?", "..", "select", "sqlite_master", "!", "~",
	longestSpace[1:], longestSpace, longestSpace[1:] + "N",
	strings.Repeat(`"`, stores.MaxSpace),
}

func (s *harness) fillOddSpaces() {
	s.Helper()
	var writes []stores.Write
	for _, space := range oddSpaces {
		writes = append(writes, put(space, "c", space))
	}
	for _, key := range []string{"\x00", "bc", ":c", "/c", "b:c", "b/c", "\xff\xff"} {
		writes = append(writes, put("a", key, "in a"))
	}
	s.write(writes...)
}

func spacesAreApart(s *harness) {
	s.fillOddSpaces()
	s.verifyAll()
}

func dropSpaceRemovesOneSpace(s *harness) {
	s.fillOddSpaces()
	s.drop("unwritten")
	for _, space := range []string{"a%", "a_", "a*", "a?", "[a]", `a";--`, "a$1", longestSpace, "a", "a"} {
		s.verifyGet(keyOf(space, "c"))
		s.drop(space)
		s.verifyGet(keyOf(space, "c"))
		s.verifySpace(space)
	}
	s.verifyAll()

	s.fill("a", "new")
	s.verifyAll()
}

func onlyWrittenSpacesAreListed(s *harness) {
	s.verifyGet(keyOf("read", "a"))
	s.verifySpace("read")
	s.wantHolds("Absent in a space never written", absent("checked", "a"))
	s.write(remove("deleted", "a"))
	s.wantFailure("Present in a space never written", 0, when(present("refused", "a")), put("refused", "a", "v"))
	s.fill(home, "a")
	s.verifyAll()
}
