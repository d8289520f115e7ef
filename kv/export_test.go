package kv

import "time"

// Skew sets the time of day that a Locks sees apart from the true one.
func Skew(d time.Duration) LockOption {
	return func(ls *Locks) { ls.settings.WallClock = func() time.Time { return time.Now().Add(d) } }
}
