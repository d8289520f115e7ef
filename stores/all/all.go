// Package all imports every driver, so that any store's URL opens:
//
//	import _ "github.com/kvmap/kvmap/stores/all"
//
// A program that uses one store is smaller if it imports only that driver.
package all

import (
	_ "github.com/kvmap/kvmap/stores/aerospike" // aerospike:
	_ "github.com/kvmap/kvmap/stores/bolt"      // bolt:
	_ "github.com/kvmap/kvmap/stores/etcd"      // etcd:
	_ "github.com/kvmap/kvmap/stores/memory"    // mem:
	_ "github.com/kvmap/kvmap/stores/mongodb"   // mongodb: and mongodb+srv:
	_ "github.com/kvmap/kvmap/stores/pebble"    // pebble:
	_ "github.com/kvmap/kvmap/stores/postgres"  // postgres: and postgresql:
	_ "github.com/kvmap/kvmap/stores/redis"     // redis: and rediss:
	_ "github.com/kvmap/kvmap/stores/sqlite"    // sqlite:
)
