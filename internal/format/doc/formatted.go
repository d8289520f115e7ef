package doc

import (
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// textFormat is how the values of a kind that is shape.Kind.Formatted are written. Dates and
// times have fields of fixed width, the most significant first, so their text sorts as they do.
type textFormat struct {
	// layout is for package time, and lacks the fraction of a second.
	layout string
	// zero is the text of the zero value, which for a date is not in the calendar.
	zero string
	// description ends the error for other text.
	description string
}

var textFormats = map[shape.Kind]textFormat{
	shape.Addr:      {description: "an IP address, such as 10.0.0.1 or 2001:db8::1"},
	shape.Date:      {time.DateOnly, "0000-00-00", "a date in the years 0 to 9999, such as 2006-01-02"},
	shape.DateTime:  {"2006-01-02T15:04:05", "0000-00-00T00:00:00", "a date and time with no zone, such as 2006-01-02T15:04:05"},
	shape.TimeOfDay: {time.TimeOnly, "00:00:00", "a time of day, such as 15:04:05"},
}

// ZeroText returns the text of the zero value of a formatted kind.
func ZeroText(kind shape.Kind) string { return textFormats[kind].zero }

// Expected says in words what a formatted kind takes.
func Expected(kind shape.Kind) string { return textFormats[kind].description }

func badFormat(kind shape.Kind) error {
	return errs.New(errs.ErrInvalid, "it is not %s", Expected(kind))
}

// Canonical checks the text of a formatted kind, and returns its one stored spelling.
func Canonical(kind shape.Kind, text string) (string, error) {
	if text == ZeroText(kind) {
		return text, nil
	}
	if kind == shape.Addr {
		addr, err := netip.ParseAddr(text)
		if err != nil || !utf8.ValidString(text) {
			return "", badFormat(kind)
		}
		return addr.String(), nil
	}
	at, err := ParseCivil(kind, text)
	if err != nil {
		return "", err
	}
	return FormatCivil(kind, at), nil
}

// ParseCivil reads a date, a time of day or both, as a time in UTC.
func ParseCivil(kind shape.Kind, text string) (time.Time, error) {
	const maxFraction = len(".999999999") // package time would drop further digits
	at, err := time.Parse(textFormats[kind].layout, text)
	point := strings.IndexAny(text, ".,")
	if err != nil || point >= 0 && len(text)-point > maxFraction {
		return time.Time{}, badFormat(kind)
	}
	return at, nil
}

// FormatCivil is the reverse of ParseCivil.
func FormatCivil(kind shape.Kind, at time.Time) string {
	if at.Nanosecond() == 0 {
		return at.Format(textFormats[kind].layout)
	}
	return at.Format(textFormats[kind].layout + ".000000000")
}

// appendFormatted is appendScalar for a formatted kind.
func appendFormatted(dst []byte, kind shape.Kind, b []byte) ([]byte, error) {
	text, _, err := msgp.ReadStringZC(b)
	if err != nil || kind != shape.Addr {
		return tuple.AppendString(dst, text), err
	}
	var addr netip.Addr
	err = addr.UnmarshalText(text)
	return tuple.AppendAddr(dst, addr), err
}
