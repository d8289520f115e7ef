package kv

import "github.com/kvmap/kvmap/mapper"

// MapOption is a setting for [Open] and [OpenCounters]. The zero MapOption sets nothing.
type MapOption struct{ encrypted bool }

// Encrypted stores a map's values encrypted, under the DB's [mapper.EncryptionKeys].
// The map's name, its keys and their expiry times stay readable in the store.
//
// Open encrypts the entries that the map already has, before it returns. From then on
// every program needs the keys, and the map stays encrypted even if the option is left out.
func Encrypted() MapOption { return MapOption{encrypted: true} }

func registerOptions(entity string, opts []MapOption) []mapper.RegisterOption {
	tags := []mapper.RegisterOption{mapper.Tag("_", "entity="+entity)}
	for _, opt := range opts {
		if opt.encrypted {
			return append(tags, mapper.Tag("_", "encrypt"), mapper.Tag("Key", "clear"))
		}
	}
	return tags
}
