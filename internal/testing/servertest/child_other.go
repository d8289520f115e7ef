//go:build !linux

package servertest

import "os/exec"

// setChildAttributes does nothing: only Linux can tie a child's life to its parent's.
func setChildAttributes(*exec.Cmd, *Engine) error { return nil }
