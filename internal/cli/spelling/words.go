package spelling

import (
	"bytes"
	"slices"
)

// Trim removes the blanks around a value.
func Trim(text []byte) []byte {
	if last := len(text) - 1; last >= 0 && isGraphic(text[0]) && isGraphic(text[last]) {
		return text
	}
	return bytes.TrimSpace(text)
}

func isGraphic(c byte) bool { return c > ' ' && c <= '~' }

func isOneOf(text []byte, words ...string) bool {
	for _, word := range words {
		if len(word) == len(text) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}

// IsPlaceholder reports whether text stands for a missing value, among values that are not text.
func IsPlaceholder(text []byte) bool {
	return isOneOf(text, "NA", "N/A", "#N/A", "NULL", "None", "NaN", `\N`, "-")
}

// IsInfinity reports whether text is an infinity, with or without a sign.
func IsInfinity(text []byte) bool {
	return isOneOf(text, "Inf", "+Inf", "-Inf", "Infinity", "+Infinity", "-Infinity")
}

// IsBool reports whether text is true or false, in any case.
func IsBool(text []byte) bool { return isOneOf(text, "true", "false") }

// parseBool also takes the words that are a bool only where one is expected.
func parseBool(text []byte) (value, ok bool) {
	if isOneOf(text, "true", "1", "t", "yes", "y") {
		return true, true
	}
	return false, isOneOf(text, "false", "0", "f", "no", "n")
}

// IsNull reports whether the user has named text as a missing value.
func (s *Style) IsNull(text []byte) bool {
	return len(s.Nulls) > 0 && slices.Contains(s.Nulls, string(text))
}

// IsTyped reports whether text is a number, a date or a bool, in any style.
func IsTyped(text []byte) bool {
	_, point := ParseNumber(nil, text, Point)
	_, comma := ParseNumber(nil, text, Comma)
	_, dayFirst := ParseMoment(text, DayFirst)
	_, monthFirst := ParseMoment(text, MonthFirst)
	return point || comma || dayFirst || monthFirst || IsBool(text)
}
