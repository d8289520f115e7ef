package main

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/vold"
)

// inEmptyFolder keeps a test of serve from the files and settings of its user.
func inEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("KVMAP_STORE", "")
	t.Setenv("KVMAP_TOKEN", "") // so that it is restored
	if err := os.Unsetenv("KVMAP_TOKEN"); err != nil {
		t.Fatal(err)
	}
}

func runServe(ctx context.Context, log io.Writer, args ...string) error {
	root := new(app).root()
	root.SetArgs(append([]string{"serve", "--json", "--addr", "127.0.0.1:0"}, args...))
	root.SetErr(log)
	return root.ExecuteContext(ctx)
}

// whileServing runs serve for the time of a call.
func whileServing(t *testing.T, args []string, use func(url string)) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	logged, log := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- runServe(ctx, log, args...)
		_ = log.Close()
	}()
	var first struct{ URL string }
	if line, _ := bufio.NewReader(logged).ReadBytes('\n'); json.Unmarshal(line, &first) == nil {
		go func() { _, _ = io.Copy(io.Discard, logged) }()
		use(first.URL)
	}
	stop()
	if err := <-ended; err != nil || first.URL == "" {
		t.Fatalf("serve ended with error %v, and its URL was %q", err, first.URL)
	}
}

var announced = vold.Entry{Key: vold.Key{Scope: "/c/s1/", Name: "k1"}, Values: []string{"v1"}}

func TestServeKeepsItsKeysInAFileByDefault(t *testing.T) {
	inEmptyFolder(t)
	whileServing(t, nil, func(url string) {
		if err := (&vold.Client{URL: url}).Put(t.Context(), announced); err != nil {
			t.Error(err)
		}
	})
	whileServing(t, []string{"--store", "vold.db"}, func(url string) {
		if got, err := (&vold.Client{URL: url}).Get(t.Context(), announced.Key); len(got) != 1 || got[0].Values[0] != "v1" {
			t.Errorf("got %v and error %v", got, err)
		}
	})
}

func TestServeTakesATokenAndACertificate(t *testing.T) {
	inEmptyFolder(t)
	const token = "0123456789abcdef"
	lender := httptest.NewTLSServer(http.NotFoundHandler()) // of a certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err := errors.Join(err,
		os.WriteFile("cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600),
		os.WriteFile("key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600),
		os.WriteFile("token", []byte(token+"\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	needsToken := func(url string) {
		client := vold.Client{URL: url, Transport: lender.Client().Transport}
		if refusal, ok := errors.AsType[*vold.Error](client.Put(t.Context(), announced)); !ok || refusal.Status != http.StatusUnauthorized {
			t.Errorf("without the token, got %v", refusal)
		}
		client.Token = token
		if err := client.Put(t.Context(), announced); err != nil {
			t.Error(err)
		}
	}
	whileServing(t, []string{"--token-file", "token", "--tls-cert", "cert", "--tls-key", "key"}, func(url string) {
		needsToken(url)
		if !strings.HasPrefix(url, "https:") {
			t.Errorf("the URL is %s", url)
		}
	})
	t.Setenv("KVMAP_TOKEN", token)
	whileServing(t, nil, needsToken)
}

func TestServeTakesSourcesFromATrustedProxy(t *testing.T) {
	inEmptyFolder(t)
	for flag, want := range map[string]int{"127.0.0.1/32": http.StatusOK, "10.0.0.0/8": http.StatusBadRequest} {
		whileServing(t, []string{"--trust-proxy", flag}, func(url string) {
			r, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url+"/?k=v", nil)
			if err != nil {
				t.Fatal(err)
			}
			r.Header.Set("X-Forwarded-For", "192.0.2.1")
			reply, err := http.DefaultClient.Do(r)
			if err != nil {
				t.Fatal(err)
			}
			defer reply.Body.Close()
			if reply.StatusCode != want {
				t.Errorf("trusting %s: got status %d, want %d", flag, reply.StatusCode, want)
			}
		})
	}
}

func TestServeRefusesBadSettingsAndCreatesNothing(t *testing.T) {
	inEmptyFolder(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // ends a server that should not have started
	defer cancel()
	for args, cause := range map[string]string{
		"--addr :0":                   "set a token or the allowed networks",
		"--lifetime 0":                "--lifetime",
		"--allow-net 10.0.0.1":        "10.1.2.3/32",
		"--trust-proxy 10.0.0.1":      "--trust-proxy",
		"--allow-host *":              "allowed hosts",
		"--token-file missing":        "cannot read the token",
		"--token-file " + os.DevNull:  "is empty",
		"--tls-cert cert":             "tls-key",
		"--tls-cert no --tls-key not": "cannot use --tls-cert",
		"--tls-cert= --tls-key=":      "--tls-cert is empty",
		"--token-file=":               "--token-file is empty",
		"--store=":                    "--store is empty",
		"--log-level loud":            "--log-level",
	} {
		if err := runServe(ctx, io.Discard, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", args, err, cause)
		}
	}
	if files, _ := os.ReadDir("."); len(files) > 0 {
		t.Errorf("it left %v", files)
	}
}
