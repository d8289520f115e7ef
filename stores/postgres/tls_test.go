package postgres_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// The checks run in a child process, since a process reads the system's roots once.
// The server's certificate is for 127.0.0.1, and not for localhost.
func TestCertificateThatTheSystemTrustsMustNameTheHost(t *testing.T) {
	const childURL = "KVMAP_TEST_TLS_URL"
	if runtime.GOOS != "linux" {
		t.Skip("the system's roots are set through SSL_CERT_FILE")
	}
	if base := os.Getenv(childURL); base != "" {
		checkHostNames(t, base)
		return
	}
	base, cert, _ := servertest.New(t, servertest.Postgres).ServeTLS(t)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childURL+"="+base, "SSL_CERT_FILE="+cert, "PGSSLROOTCERT=")
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func checkHostNames(t *testing.T, base string) {
	with := func(host, params string) string {
		return strings.NewReplacer("127.0.0.1", host, "sslmode=disable", params).Replace(base)
	}
	for _, params := range []string{
		"sslmode=verify-ca",
		"sslmode=verify-ca&sslsni=0",
		"sslmode=verify-ca&sslrootcert=system",
		"sslmode=require&sslrootcert=system",
		"sslmode=verify-full",
	} {
		open(t, with("127.0.0.1", params))
		_, err := stores.Open(t.Context(), with("localhost", params), stores.Options{})
		if !strings.Contains(fmt.Sprint(err), "x509: certificate is") || errors.Is(err, stores.ErrUnavailable) {
			t.Errorf("%s: got %v, want the certificate refused for its name", params, err)
		}
	}
	// A root of one's own vouches for the server under any name.
	open(t, with("localhost", "sslmode=verify-ca&sslrootcert="+url.QueryEscape(os.Getenv("SSL_CERT_FILE"))))
}
