// Package rekeysuite tests the conversion, migration, copying and rekeying of encrypted
// entities, on every kind of store.
package rekeysuite
