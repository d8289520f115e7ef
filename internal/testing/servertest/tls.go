package servertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// ServeTLS restarts a server with a second port, for TLS. It returns that port's
// [Server.URL], and the files of the one certificate that the server both shows and
// demands. PostgreSQL moves to that port, and only checks a certificate that it is shown.
func (s *Server) ServeTLS(t testing.TB) (url, certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require(t, err)
	template := &x509.Certificate{
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	template.Subject.Organization = []string{"kvmap tests"}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require(t, err)
	certFile = filepath.Join(s.dir, "cert.pem")
	keyFile = filepath.Join(s.dir, "key.pem")
	require(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	require(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))

	addr, err := FreeAddr()
	require(t, err)
	s.extraArgs = append(s.extraArgs, s.engine.tlsArgs(s, addr, certFile, keyFile)...)
	require(t, s.Restart())
	return s.newNamespace(addr), certFile, keyFile
}
