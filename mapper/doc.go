// Package mapper stores Go structs in key-value stores.
//
// Struct tags declare an entity, its key, its indexes and its relations:
//
//	type User struct {
//		_           struct{}           `kv:"entity=users"`
//		ID          int64              `kv:"key,auto"`
//		Email       string             `kv:"unique"`
//		City        string             `kv:"index"`
//		AddressKeys []int64            `kv:"ref=addresses"`
//		Addresses   lazy.Many[Address] `kv:"join=AddressKeys"`
//	}
//
// [Open] a store, [Register] the type, and use the [Collection] that comes back.
// [Collection.Where] starts a [Query], and [DB.Update] a transaction. A DB, a
// Collection and a Query are safe for concurrent use.
//
// # Tags
//
// On the blank field:
//
//	entity=NAME       the stored name; required
//	codec=NAME        msgpack (the default), json, protobuf, or a plugin
//	index=A+B         a composite index; unique=A+B likewise
//	changes           keeps a log for Watch; changes=24h sets how long
//	encrypt, compress encrypts or compresses the records
//
// On other fields:
//
//	key               a string, integer, []byte, byte array, time, or a struct of those
//	auto              a zero key gets an unused integer, or a UUIDv7
//	index, unique     an index on the field, or on each element of a list
//	fold              a string that compares without regard to case
//	words             an index of a string's words, for Match
//	clear             a key or indexed field of an encrypted entity that may show
//	created, updated  a time that the first write sets, or every write
//	version           must equal the stored one, and each write raises it
//	expires           the time from which the record is gone
//	ref=ENTITY        keys of another entity
//	ondelete=ACTION   enforces a ref: restrict, cascade or unlink
//	required          a ref that cannot be zero, nil or empty
//	join=FIELD        filled from the ref field FIELD
//	backref=FIELD     filled with the records whose FIELD refers here; takes order= and limit=
//	name=NAME         the stored name
//	-                 not stored
//
// Every other exported field is stored, whatever its json or msgpack tag says.
// Fields are named by their Go names, with dots for nesting.
//
// # Promises
//
// What is put comes back equal, or is refused with an error that names the
// field. A read shares no memory with the store or with another result. A write
// is durable once it returns, and all or nothing unless the store is unordered. An index changes the speed of
// a query, never its results. Old and new versions of a program can share a
// store: a write keeps the fields and indexes that its struct does not declare.
package mapper
