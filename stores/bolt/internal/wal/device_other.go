//go:build !unix

package wal

import "io/fs"

// sameDevice is true, since a single file cannot be mounted here.
func sameDevice(_, _ fs.FileInfo) bool { return true }
