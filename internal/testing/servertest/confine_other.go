//go:build !linux

package servertest

import "os/exec"

// confine does nothing: only Linux can tie a child's life to its parent's.
func confine(*exec.Cmd, *Engine) error { return nil }
