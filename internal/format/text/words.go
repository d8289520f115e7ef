package text

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/text/unicode/norm"
)

// MaxWord is how many bytes of a word count. It keeps an index entry within the key
// limit of every store.
const MaxWord = 100

// Words calls visit with each word of s, without case or accents and cut to MaxWord
// bytes, and says whether an asterisk follows it. A word is a segment of Unicode's
// annex 29 that has a letter or a digit. It is valid only during the call.
func Words(s []byte, visit func(word []byte, starred bool)) {
	var lower []byte
	for chunk := range bytes.FieldsSeq(s) {
		if !isASCII(chunk) {
			segment(simplify(chunk), visit)
			continue
		}
		lower = appendLower(lower[:0], chunk)
		// Most chunks are one plain word, and finding boundaries costs ten times as much.
		word := bytes.TrimRight(lower, ".,;:!?")
		if isPlainWord(word) {
			visit(cut(word), false)
		} else {
			segment(lower, visit)
		}
	}
}

func isPlainWord(s []byte) bool {
	for _, c := range s {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') {
			return false
		}
	}
	return len(s) > 0
}

// segment is Words for text that has no case or accents.
func segment(s []byte, visit func(word []byte, starred bool)) {
	state := -1
	for len(s) > 0 {
		var word []byte
		word, s, state = uniseg.FirstWord(s, state)
		if bytes.ContainsFunc(word, isLetterOrNumber) {
			visit(cut(word), len(s) > 0 && s[0] == '*')
		}
	}
}

func isLetterOrNumber(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func cut(word []byte) []byte { return word[:min(len(word), MaxWord)] }

// simplify returns s without case, accents or compatibility forms such as ligatures.
// What Version lacks becomes a space.
func simplify(s []byte) (simple []byte) {
	for len(s) > 0 {
		known, _, rest := cutUnknown(s)
		// Accents go first, since folding would make a letter of the Greek iota subscript.
		bare := bytes.Map(withoutAccent, norm.NFKD.Bytes(known))
		simple = append(simple, norm.NFC.Bytes(foldCase(bare))...)
		simple = append(simple, ' ')
		s = rest
	}
	return simple
}

// withoutAccent maps a character of decomposed text to itself, or to -1 for an accent.
// It goes by the combining class, which never changes. The marks that spell a word,
// such as Indic vowels and Japanese voicing, are not accents.
func withoutAccent(r rune) rune {
	const (
		firstPoint  = 10 // the optional vowel points of Hebrew, Arabic and Syriac
		lastPoint   = 36
		firstAccent = 200
		softHyphen  = '\u00ad'
	)
	switch r {
	case '’':
		return '\''
	case softHyphen:
		return -1
	}
	var encoded [utf8.UTFMax]byte
	class := norm.NFD.Properties(utf8.AppendRune(encoded[:0], r)).CCC()
	if class >= firstAccent || class >= firstPoint && class <= lastPoint {
		return -1
	}
	return r
}
