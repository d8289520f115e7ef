package codec_test

import (
	"strings"
	"testing"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/codec/msgpack"
)

type named struct {
	msgpack.Codec
	name string
}

func (n named) Name() string { return n.name }

func TestRegisterRefusesABadOrTakenName(t *testing.T) {
	for _, name := range []string{"", "two words", "a,b", "naïve", "a\n", strings.Repeat("x", 33), "msgpack"} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%q was accepted", name)
				}
			}()
			codec.Register(named{name: name})
		}()
	}
	if c, _ := codec.Lookup("msgpack"); c != (msgpack.Codec{}) {
		t.Errorf("msgpack is now %v", c)
	}
}

func TestLookupOfAnUnknownName(t *testing.T) {
	if c, ok := codec.Lookup("unknown"); ok {
		t.Errorf("found %v", c)
	}
}
