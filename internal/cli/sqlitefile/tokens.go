package sqlitefile

import (
	"regexp"
	"slices"
	"strings"
)

// This file splits the schema's statements into tokens. No pragma tells of a column's
// collation, a CHECK or the condition of an index.

// upper returns a name as SQLite compares it, which ignores the case of ASCII letters only.
func upper(name string) string {
	text := []byte(name)
	for i, c := range text {
		if 'a' <= c && c <= 'z' {
			text[i] = c - 'a' + 'A'
		}
	}
	return string(text)
}

func sameName(a, b string) bool { return upper(a) == upper(b) }

var tokenPattern = regexp.MustCompile(strings.Join([]string{
	`--[^\n]*`,
	`(?s:/\*.*?(?:\*/|$))`,
	`'(?:[^']|'')*'`,
	`"(?:[^"]|"")*"`,
	"`(?:[^`]|``)*`",
	`\[[^\]]*\]`,
	`(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*`,
	`[\w$[:^ascii:]]+`,
	`<=|>=|<>|!=|==|<<|>>|\S`,
}, "|"))

// tokens is SQL without its blanks and comments. Names and strings keep their quotes.
type tokens []string

func tokenize(statement string) tokens {
	return slices.DeleteFunc(tokenPattern.FindAllString(statement, -1), func(token string) bool {
		return strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
	})
}

// unquote returns the name or the string that a token stands for.
func unquote(token string) string {
	switch quote := token[:1]; quote {
	case "[":
		return token[1 : len(token)-1]
	case `"`, "'", "`":
		return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
	}
	return token
}

// split cuts at each separator, in upper case, that is outside of parentheses.
func (ts tokens) split(separator string) (parts []tokens) {
	depth := 0
	start := 0
	for i, token := range ts {
		switch {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth == 0 && upper(token) == separator:
			parts = append(parts, ts[start:i])
			start = i + 1
		}
	}
	return append(parts, ts[start:])
}

// group returns what is inside the first pair of parentheses.
func (ts tokens) group() tokens {
	start := slices.Index(ts, "(")
	if start < 0 {
		return nil
	}
	depth := 0
	for i := start; i < len(ts); i++ {
		switch ts[i] {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			return ts[start+1 : i]
		}
	}
	return nil
}

// after returns what follows the last use of a keyword outside of parentheses, or nil.
func (ts tokens) after(keyword string) tokens {
	parts := ts.split(keyword)
	if len(parts) == 1 {
		return nil
	}
	return parts[len(parts)-1]
}

// cut removes some keywords from the start, if they are there.
func (ts tokens) cut(keywords ...string) (rest tokens, found bool) {
	if len(ts) < len(keywords) || !slices.EqualFunc(ts[:len(keywords)], keywords, sameName) {
		return ts, false
	}
	return ts[len(keywords):], true
}

// are reports whether the tokens are exactly some keywords.
func (ts tokens) are(keywords ...string) bool { return slices.EqualFunc(ts, keywords, sameName) }

// String returns SQL on one line, for a message.
func (ts tokens) String() string {
	var text strings.Builder
	for i, token := range ts {
		if i > 0 && ts[i-1] != "(" && token != ")" && token != "," {
			text.WriteByte(' ')
		}
		text.WriteString(token)
	}
	return text.String()
}
