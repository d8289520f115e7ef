package jsondoc

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

const exampleTime = "2024-12-31T23:59:00Z"

// ErrNoZone says that a time has no offset, and Input.Zone is not set.
var ErrNoZone = errors.New("it has no offset from UTC")

// isoTime matches ISO 8601 and what SQL databases print: a date that begins with
// its year, and perhaps a time and an offset.
var isoTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$`)

// parseTime reads a time that a person or another tool wrote. Zone applies if the
// text has no offset, and may be nil.
func parseTime(text []byte, zone *time.Location) (time.Time, error) {
	var at time.Time
	if at.UnmarshalText(text) == nil {
		return at, nil
	}
	match := isoTime.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(string(text))))
	if match == nil {
		return time.Time{}, invalid("%q is ambiguous, or is not a time: write it as %s", abbreviate(text), exampleTime)
	}
	date := match[1]
	clock := match[2] + match[3]
	offset := match[4]
	at, err := time.Parse(time.RFC3339, date+"T"+fullClock(clock)+fullOffset(offset))
	if err != nil {
		return time.Time{}, invalid("%q is not a time: a part of it is out of range", abbreviate(text))
	}
	if offset != "" {
		return at, nil
	}
	return InZone(at, zone, text)
}

// InZone returns the instant at which the clocks of a zone, which may be nil, show a reading.
// Wall is that reading as a time in UTC, and text is how the user wrote it.
func InZone(wall time.Time, zone *time.Location, text []byte) (time.Time, error) {
	if zone == nil {
		return time.Time{}, errs.New(errs.ErrInvalid, "%q is ambiguous: %w", abbreviate(text), ErrNoZone)
	}
	at, ok := uniqueInstant(wall, zone)
	if !ok {
		return time.Time{}, invalid("%q is skipped or repeated when the clocks change in %s: add its offset", abbreviate(text), zone)
	}
	return at, nil
}

// fullClock pads a time of day with zeros to hh:mm:ss.
func fullClock(clock string) string {
	const midnight = "00:00:00"
	return clock + midnight[min(len(clock), len(midnight)):]
}

// fullOffset turns +hh, +hhmm or +hh:mm into the last of those, and anything else into Z.
func fullOffset(offset string) string {
	if !strings.ContainsAny(offset, "+-") {
		return "Z"
	}
	hours := offset[:3]
	minutes := strings.TrimPrefix(offset[3:], ":")
	return hours + ":" + cmp.Or(minutes, "00")
}

// uniqueInstant returns the instant at which the clocks of a zone show wall, a
// reading given as a time in UTC. It fails if a change of the clocks skips or repeats
// that reading. The offsets that can apply are those of a day before and a day after.
func uniqueInstant(wall time.Time, zone *time.Location) (at time.Time, ok bool) {
	const day = 24 * time.Hour
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := near.In(zone).Zone()
		candidate := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := candidate.Zone(); actual != offset {
			continue
		}
		if ok && !candidate.Equal(at) {
			return time.Time{}, false
		}
		at = candidate
		ok = true
	}
	return at, ok
}
