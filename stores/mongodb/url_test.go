package mongodb

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	const base = "mongodb://app:s3cret@127.0.0.1/shop?"
	for url, want := range map[string]string{
		base + "w=1":                              "w=majority",
		base + "JOURNAL=false":                    "journal=true",
		base + "readPreference=secondary":         "readPreference=primary",
		base + "readConcernLevel=local":           "majority or linearizable",
		base + "maxStalenessSeconds=90":           "unknown parameter",
		base + "namspace=a":                       `"namspace"`,
		base + "namespace=a.b":                    "a namespace is",
		base + "w=majority&W=1":                   "one value for w",
		base + "timeoutMS=5":                      "timeout=30s",
		base + "timeout=0s":                       "positive duration",
		base + "maxPoolSize=many":                 "maxPoolSize",
		base + "tls=false&ssl=true":               "one value",
		base + "tlsCAFile=testdata/missing.pem":   "tlsCAFile",
		base + "authMechanism=MONGODB-X509":       "password",
		"mongodb://app:s3cret@127.0.0.1/admin":    "authSource",
		"mongodb://app:s3cret@127.0.0.1/a.b":      "a database's name",
		"mongodb://app:s3cret/x@127.0.0.1/shop":   "percent-encoded",
		"mongodb://app:1?s3cret@127.0.0.1/shop":   "percent-encoded",
		"mongodb://app:%s3cret@127.0.0.1/shop":    "percent-encoded",
		"mongodb://app:s3cret:x@127.0.0.1/shop":   "colon",
		"mongodb://app:s3cret":                    "malformed",
		"mongodb+srv://app:s3cret@127.0.0.1/?w=0": "w=majority",

		base + "tlsCertificateKeyFilePassword=a&s3cret=b": "percent-encode",
	} {
		_, _, err := parseURL(url)
		if !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}

func TestAURLSetsTheClientAndTheStore(t *testing.T) {
	client, config, err := parseURL("mongodb://app:p%2Fw@127.0.0.1:1,127.0.0.1:2/shop?namespace=n&timeout=2s&" +
		"durability=relaxed&retryWrites=true&w=majority&appname=a%20b&replicaSet=rs&tls=false&readConcernLevel=linearizable")
	if err != nil {
		t.Fatal(err)
	}
	if want := (Config{Database: "shop", Namespace: "n", Timeout: 2 * time.Second, Relaxed: true, Linearizable: true}); config != want {
		t.Errorf("got %+v", config)
	}
	if client.Auth.Password != "p/w" || client.Auth.AuthSource != "shop" || *client.AppName != "a b" ||
		*client.ReplicaSet != "rs" || len(client.Hosts) != 2 || *client.ServerSelectionTimeout != 2*time.Second {
		t.Errorf("got %+v", client)
	}
	for _, url := range []string{"mongodb://127.0.0.1", "mongodb://127.0.0.1/", "mongodb://127.0.0.1?appName=a"} {
		if _, _, err := parseURL(url); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestOldServersAndDirectConnectionsAreRefused(t *testing.T) {
	for want, server := range map[string]hello{
		"8.0":           {MaxWireVersion: 21, Message: "isdbgrid"},
		"rs.initiate":   {MaxWireVersion: 25, Uninitiated: true},
		"replicaSet=s1": {MaxWireVersion: 25, SetName: "s1"},
		"replicaSet=s2": {MaxWireVersion: 25, SetName: "s2", Primary: true, Hosts: []string{"a", "b"}},
	} {
		if err := server.refusal(Config{direct: true}); !errors.Is(err, stores.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
