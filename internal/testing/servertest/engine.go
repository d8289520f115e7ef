package servertest

import (
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// ErrNotInstalled says that an engine's program was not found.
var ErrNotInstalled = errors.New("not installed")

// Engine is a kind of server, such as [Postgres]: how to find, start and stop its program.
type Engine struct {
	program string
	// install tells the reader of an error which package has the program.
	install string
	// fallbackGlob matches where packages put the program, if that is not on the PATH.
	fallbackGlob string
	// account runs the program when the tests run as root, which some servers refuse.
	account string

	// url has the scheme, path and parameters that all of the engine's URLs share.
	url  url.URL
	user string
	// noLogin leaves the user and the password out of URLs.
	noLogin bool
	// http2 tells a [Proxy] to split the traffic into frames.
	http2 bool

	// args returns the command line. Paths are relative to the server's folder.
	args func(*Server) []string
	// tlsArgs returns the further arguments that make the server take TLS at addr.
	tlsArgs func(s *Server, addr, certFile, keyFile string) []string
	// readyMessage is what the server logs once it takes requests.
	readyMessage string
	stopSignal   syscall.Signal
	crashSignal  syscall.Signal

	// These set up a new server, and may be nil. A restart does not call them.
	beforeFirstStart func(*Server) error
	afterFirstStart  func(*Server) error
}

// String returns the name of the engine's program.
func (e *Engine) String() string { return e.program }

// find returns the path of the engine's program.
func (e *Engine) find() (string, error) {
	elsewhere, _ := filepath.Glob(e.fallbackGlob) // the pattern is well formed
	slices.Reverse(elsewhere)                     // newest first
	for _, name := range append([]string{e.program}, elsewhere...) {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w: install %s", e.program, ErrNotInstalled, e.install)
}
