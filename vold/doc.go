// Package vold is a directory of short-lived keys over HTTP, which speaks the
// protocol of VolD. Services announce themselves in it and keep refreshing;
// what is not refreshed disappears.
//
//	curl -X PUT    'http://localhost:8080/c/s1?k1=v1'   # announce
//	curl -X POST   'http://localhost:8080/c/s1?k1'      # refresh
//	curl           'http://localhost:8080/c/s1?k...'    # look up, here by prefix
//	curl -X DELETE 'http://localhost:8080/c/s1?k1'      # withdraw
//
// A [Handler] serves the directory from a [mapper.DB] on any ordered store, in
// the entity vold. Several handlers, in several processes, can share a store.
// The command kvmap serve runs one. A [Client] calls one, and can keep its keys
// alive.
//
// docs/vold.md specifies the protocol, the rules of access and the limits.
package vold
