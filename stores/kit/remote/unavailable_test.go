package remote_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

func TestUnreachableIsWhatWaitingMayMend(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for _, c := range []struct {
		err  error
		want bool
	}{
		{refused, true},
		{&net.OpError{Op: "read", Err: syscall.ECONNRESET}, true},
		{&net.DNSError{IsNotFound: true}, true},
		{fmt.Errorf("receive: %w", io.ErrUnexpectedEOF), true},
		{&net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")}, false},
		{errors.Join(refused, &tls.CertificateVerificationError{Err: errors.New("expired")}), false},
		{context.Canceled, false},
		{context.DeadlineExceeded, false},
		{errors.New("wrong password"), false},
		{nil, false},
	} {
		if got := remote.Unreachable(c.err); got != c.want {
			t.Errorf("%v: got %t", c.err, got)
		}
	}
}

func TestUnavailableKeepsTheCauseAndLeavesAnUnknownOutcome(t *testing.T) {
	err := remote.Unavailable(io.EOF)
	if !errors.Is(err, stores.ErrUnavailable) || !errors.Is(err, io.EOF) || err.Error() != "EOF" {
		t.Errorf("got %v", err)
	}
	if errors.Is(remote.Unavailable(stores.ErrUnknownOutcome), stores.ErrUnavailable) {
		t.Error("an unknown outcome is also ErrUnavailable")
	}
}
