package tag

import "time"

// How long the tag changes keeps a change.
const (
	DefaultRetention = 7 * 24 * time.Hour
	MinRetention     = time.Second
	MaxRetention     = 100 * 365 * 24 * time.Hour
)

// parseRetention parses the value of the tag changes, which may be empty.
func parseRetention(text string) (time.Duration, error) {
	if text == "" {
		return DefaultRetention, nil
	}
	retention, err := time.ParseDuration(text)
	if err != nil || retention < MinRetention || retention > MaxRetention {
		return 0, invalid("changes=%s: give a time from a second to 100 years, in h, m or s, as in changes=24h", text)
	}
	return retention, nil
}
