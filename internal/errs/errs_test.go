package errs_test

import (
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kvmap/kvmap/internal/errs"
)

func TestAnErrorSaysWhereAndKeepsItsKinds(t *testing.T) {
	cause := errs.New(errs.ErrSchema, "reading: %w", io.EOF)
	err := errs.InRecord("other", 1, errs.InRecord("users", 42, errs.InField("Home", errs.InField("City", cause))))
	if got, want := err.Error(), "users 42: field Home.City: reading: EOF"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !errors.Is(err, errs.ErrSchema) || !errors.Is(err, io.EOF) || errors.Is(err, errs.ErrInvalid) {
		t.Error("wrong kinds")
	}
	if err := errs.InRecord("users", 42, nil); err != nil {
		t.Errorf("no error became %v", err)
	}
}

func TestALongPathIsCutAtACharacter(t *testing.T) {
	err := errs.ErrTooLarge
	for range 1000 {
		err = errs.InField("Další", err)
	}
	if text := err.Error(); len(text) > 250 || !utf8.ValidString(text) {
		t.Error(text)
	}
}

func TestBriefHidesMostOfALongKey(t *testing.T) {
	secret := strings.Repeat("s", 40)
	type composite struct {
		Tenant int
		token  string
	}
	for _, c := range []struct {
		key  any
		want string
	}{
		{42, "42"},
		{"a\nb", `"a\nb"`},
		{secret, `"ssssssss…"`},
		{[]byte(secret), "73737373…"},
		{[2]byte{1, 2}, "0102"},
		{composite{7, secret}, `{7 "ssssssss…"}`},
		{[]any{1, secret}, `{1 "ssssssss…"}`},
		{*big.NewInt(30), "30"},
		{big.NewInt(30), "30"},
		{(*big.Int)(nil), "<nil>"},
		{new(big.Int).Lsh(big.NewInt(1), 100), "12676506…"},
		{[]any{1, netip.MustParseAddr("10.0.0.1")}, "{1 10.0.0.1}"},
		{url.URL{Path: "a/b"}, "a/b"},
		{json.RawMessage("[1,\n2]"), `"[1,\n2]"`},
		{struct {
			netip.Addr
			Port int
		}{netip.MustParseAddr("10.0.0.1"), 80}, "{10.0.0.1 80}"},
		{time.Unix(0, 0).UTC(), "1970-01-01 00:00:00 +0000 UTC"},
	} {
		if got := errs.Brief(c.key); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
