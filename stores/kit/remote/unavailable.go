package remote

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"

	"github.com/kvmap/kvmap/stores"
)

// Unreachable reports whether a client's error says that a connection could not be made,
// has broken or has timed out. A refusal by TLS does not count, since waiting will not mend it.
//
// A connection that a context has ended can look the same, so ask the context first.
func Unreachable(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op != "remote error" && failed.Op != "local error" // these are the alerts of TLS
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return true
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded)
}

// Unavailable returns err, with its text and its kinds, as a [stores.ErrUnavailable] too.
// That promises that nothing was written, so a [stores.ErrUnknownOutcome] is returned as it is,
// and the result must not become the cause of one.
func Unavailable(err error) error {
	if err == nil || errors.Is(err, stores.ErrUnknownOutcome) {
		return err
	}
	return stores.Errorf(stores.ErrUnavailable, "%w", err)
}
