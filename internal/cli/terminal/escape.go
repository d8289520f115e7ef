// Package terminal shows tables and progress, and keeps stored text from acting
// on the terminal that shows it.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Escape spells out control characters, those that reorder text, and bytes that
// are not UTF-8, except for the characters in keep. In a JSON string, the escapes
// mean what they replace.
func Escape(text, keep string) string {
	var b strings.Builder
	for i, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			fmt.Fprintf(&b, `\x%02x`, text[i])
		case !actsOnTerminal(r) || strings.ContainsRune(keep, r):
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\t':
			b.WriteString(`\t`)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// actsOnTerminal reports whether a character controls, reorders or breaks the text around it.
func actsOnTerminal(r rune) bool {
	if unicode.IsControl(r) {
		return true
	}
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Guard returns w, or for a terminal a writer that escapes all but line breaks
// and tabs. Each write must hold whole characters.
func Guard(w io.Writer) io.Writer {
	if Is(w) {
		return guard{w}
	}
	return w
}

type guard struct{ to io.Writer }

func (g guard) Write(p []byte) (int, error) {
	if _, err := io.WriteString(g.to, Escape(string(p), "\n\t")); err != nil {
		return 0, err
	}
	return len(p), nil
}
