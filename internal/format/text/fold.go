// Package text has the forms in which strings are compared: folded, and as words.
//
// Index entries hold those forms, so they must not change when Go or a library gets
// newer Unicode tables. The package therefore knows only the characters of one
// [Version], whose case folding and normalization Unicode promises never to change.
package text

import (
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// Version is that of Unicode whose characters are folded and make words.
const Version = "15.0.0"

var (
	assigned = sync.OnceValue(func() *unicode.RangeTable { return rangetable.Assigned(Version) })
	// folder has no state, so it is safe for concurrent use.
	folder = cases.Fold()
)

// AppendFolded appends s in a form that is the same for strings which differ only in
// case or normalization. Later characters than Version's, and bytes that are not
// UTF-8, stay as they are.
func AppendFolded(dst, s []byte) []byte {
	if isASCII(s) {
		return appendLower(dst, s)
	}
	for len(s) > 0 {
		known, unknown, rest := cutUnknown(s)
		dst = append(dst, norm.NFC.Bytes(foldCase(norm.NFD.Bytes(known)))...)
		dst = append(dst, unknown...)
		s = rest
	}
	return dst
}

// foldCase returns the full case folding of s, in new memory.
func foldCase(s []byte) []byte {
	folded := folder.Bytes(s)
	// Cherokee folds to its capitals, but package cases swaps its two cases.
	for i := 0; i < len(folded); {
		r, size := utf8.DecodeRune(folded[i:])
		if unicode.Is(unicode.Cherokee, r) {
			utf8.EncodeRune(folded[i:], unicode.ToUpper(r)) // both cases have three bytes
		}
		i += size
	}
	return folded
}

// cutUnknown splits s around the first character that Version lacks, or the first
// byte that is not UTF-8.
func cutUnknown(s []byte) (known, unknown, rest []byte) {
	table := assigned()
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRune(s[i:])
		if r >= utf8.RuneSelf && (size == 1 || !unicode.Is(table, r)) {
			return s[:i], s[i : i+size], s[i+size:]
		}
		i += size
	}
	return s, nil, nil
}

func isASCII(s []byte) bool {
	for _, c := range s {
		if c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// appendLower appends ASCII text in lower case.
func appendLower(dst, s []byte) []byte {
	for _, c := range s {
		if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}
