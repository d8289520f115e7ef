//go:build !linux

package bolt

// canSpare leaves it to the map to fail where address space is short.
func canSpare(int64) bool { return true }
