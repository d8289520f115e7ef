package text

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

func fold(s string) string { return string(AppendFolded(nil, []byte(s))) }

func wordsOf(s string) string {
	var words []string
	Words([]byte(s), func(word []byte, starred bool) {
		if starred {
			words = append(words, string(word)+"*")
		} else {
			words = append(words, string(word))
		}
	})
	return strings.Join(words, " ")
}

func TestFoldKeepsAccentsAndWhatItDoesNotKnow(t *testing.T) {
	for s, want := range map[string]string{
		"Straße":         "strasse",
		"ΟΔΟΣ":           "οδοσ",
		"E\u0301\x00É":   "é\x00é",
		"A\xffÉ\xc3":     "a\xffé\xc3",
		"É\u1c89\ua7cbA": "é\u1c89\ua7cba", // capitals of Unicode 16
	} {
		if got := fold(s); got != want {
			t.Errorf("%q folds to %q, want %q", s, got, want)
		}
	}
}

func TestWords(t *testing.T) {
	for s, want := range map[string]string{
		"Hello, (big) world!":     "hello big world",
		"well-known 3.14 a@b.org": "well known 3.14 a b.org",
		"L’été İstanbul ﬁn Ａ１":    "l'ete istanbul fin a1",
		"cre* * br*lée":           "cre* br* lee",
		"東京 ガス":                   "東 京 ガス",
		"שָׁלוֹם हिन्दी 한국":       "שלום हिन्दी 한국",
		"a\xffb\x00c — 🙂":         "a b c",
		strings.Repeat("x", 300):  strings.Repeat("x", MaxWord),
	} {
		if got := wordsOf(s); got != want {
			t.Errorf("%q has the words %q, want %q", s, got, want)
		}
	}
}

func TestEachCharacterEqualsItsOtherCasesAndItsDecomposition(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		s := string(r)
		other := unicode.SimpleFold(r)
		if !unicode.Is(assigned(), r) || !unicode.Is(assigned(), other) || other == r && norm.NFD.IsNormalString(s) {
			continue
		}
		if fold(s) != fold(string(other)) || fold(s) != fold(norm.NFD.String(s)) {
			t.Errorf("%U folds to %+q, and %U to %+q", r, fold(s), other, fold(string(other)))
		}
		if wordsOf(s) != wordsOf(norm.NFD.String(s)) {
			t.Errorf("%U has other words than its decomposition", r)
		}
	}
}

// Stored index entries depend on these forms. If an upgrade of Go or of a library changes
// the digest, keep the old results, or give the new ones a new kind of index.
func TestStoredFormsNeverChange(t *testing.T) {
	const want = "ce41600b64984b3f"
	digest := sha256.New()
	const endOfSecondPlane = 0x20000
	for r := range rune(endOfSecondPlane) {
		if utf8.ValidRune(r) {
			s := fmt.Sprintf("%c a%[1]cb 1%[1]c2", r)
			fmt.Fprintln(digest, fold(s), wordsOf(s))
		}
	}
	if got := fmt.Sprintf("%.8x", digest.Sum(nil)); got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
}
