package adminwire

import (
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/stores"
)

// Entries is a list of entries, each as its key, value and expiry in msgpack. Unlike a
// slice in gob, it is read without an allocation for each.
type Entries []byte

// Append adds a copy of an entry, without its stamp.
func (list Entries) Append(e stores.Entry) Entries {
	list = msgp.AppendBytes(list, e.Key)
	list = msgp.AppendBytes(list, e.Value)
	return msgp.AppendInt64(list, e.Expires)
}

// Next returns the first entry, whose bytes are the list's, and the rest of the list.
func (list Entries) Next() (e stores.Entry, rest Entries, err error) {
	if e.Key, rest, err = msgp.ReadBytesZC(list); err != nil {
		return stores.Entry{}, nil, malformed(err)
	}
	if e.Value, rest, err = msgp.ReadBytesZC(rest); err != nil {
		return stores.Entry{}, nil, malformed(err)
	}
	if e.Expires, rest, err = msgp.ReadInt64Bytes(rest); err != nil {
		return stores.Entry{}, nil, malformed(err)
	}
	return e, rest, nil
}

func malformed(err error) error {
	return fmt.Errorf("the program's answer has a malformed entry: %w", err)
}
