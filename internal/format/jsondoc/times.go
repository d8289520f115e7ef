package jsondoc

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

const exampleTime = "2024-12-31T23:59:00Z"

// ErrNoZone says that a time was refused for want of Input.Zone.
var ErrNoZone = errors.New("it has no offset from UTC")

// isoTime matches ISO 8601 and what SQL databases print: a date that begins with
// its year, and perhaps a time and an offset.
var isoTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$`)

func parseTime(text []byte, zone *time.Location) (at time.Time, err error) {
	if at.UnmarshalText(text) == nil {
		return at, nil
	}
	parts := isoTime.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(string(text))))
	if parts == nil {
		return at, invalid("%q is ambiguous, or no time: write it as %s", clip(text), exampleTime)
	}
	const midnight = "T00:00:00"
	clock := "T" + parts[2] + parts[3]
	clock += midnight[min(len(clock), len(midnight)):]
	offset := "Z"
	if given := strings.Replace(parts[4], ":", "", 1); strings.ContainsAny(given, "+-") {
		offset = given[:3] + ":" + (given[3:] + "00")[:2]
	}
	at, err = time.Parse(time.RFC3339, parts[1]+clock+offset)
	switch {
	case err != nil:
		return at, invalid("%q is no time: a part of it is out of range", clip(text))
	case parts[4] != "":
		return at, nil
	case zone == nil:
		return at, errs.New(errs.ErrInvalid, "%q is ambiguous: %w", clip(text), ErrNoZone)
	}
	if at, ok := onlyInstant(at, zone); ok {
		return at, nil
	}
	return at, invalid("%q is skipped or repeated when the clocks change in %s: add its offset", clip(text), zone)
}

// onlyInstant returns when a zone's clocks show what wall does in UTC, if they
// do so exactly once.
func onlyInstant(wall time.Time, zone *time.Location) (at time.Time, ok bool) {
	const day = 24 * time.Hour
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := near.In(zone).Zone()
		candidate := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := candidate.Zone(); actual != offset {
			continue
		}
		if ok && !candidate.Equal(at) {
			return at, false
		}
		at = candidate
		ok = true
	}
	return at, ok
}
