package expiry

import "time"

// Clock is the time, in Unix milliseconds, by which one call to a store judges all of its
// entries. The zero value reads the system's clock at the first entry that has an expiry,
// and then stands still. To go by a server's clock, convert its time: Clock(serverMillis).
//
// Use a new Clock for each call. It is not safe for concurrent use.
type Clock int64

// Passed reports whether an entry with this expiry has expired.
func (c *Clock) Passed(expires int64) bool {
	if expires == 0 {
		return false
	}
	if *c == 0 {
		*c = Clock(time.Now().UnixMilli())
	}
	return expires <= int64(*c)
}
