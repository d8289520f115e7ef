// Package codec is the contract for the formats that records are stored in.
//
// An entity names its codec in a tag, as in `kv:"entity=users,codec=json"`. The
// built-in ones are msgpack, the default, json and protobuf. A plugin is any
// other [Codec] that has been registered; package codectest checks one.
package codec

import (
	"regexp"
	"sync"
)

// Codec turns entities into bytes and back. It is safe for concurrent use.
type Codec interface {
	// Name is stored with every record, so it must never change. It is 1 to 32
	// ASCII letters, digits, underscores, hyphens and dots.
	Name() string
	// Marshal is given a pointer to a copy of the entity, with the unstored
	// fields zeroed. It must not change what the copy points to.
	Marshal(v any) ([]byte, error)
	// Unmarshal is given a pointer to a zero entity.
	Unmarshal(data []byte, v any) error
}

var (
	codecs      sync.Map // of string to Codec
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,32}$`)
)

// Register makes a codec available to entities by its name. Call it before
// mapper.Register, usually from an init function. It panics if the name is
// malformed or taken.
func Register(c Codec) {
	name := c.Name()
	if !namePattern.MatchString(name) {
		panic("codec: a name is 1 to 32 ASCII letters, digits, _, - and dots, not " + name)
	}
	if _, taken := codecs.LoadOrStore(name, c); taken {
		panic("codec: " + name + " is registered twice")
	}
}

// Lookup returns the codec registered under a name.
func Lookup(name string) (c Codec, ok bool) {
	found, _ := codecs.Load(name)
	c, ok = found.(Codec)
	return c, ok
}
