// Package browsersuite tests the data browser in Chromium, against admin.Handler under a path prefix.
//
// Every test also fails on an error in the console, and on a request that leaves the handler.
// The tests skip under -short, and without chromium on the PATH unless KVMAP_REQUIRE_SERVERS is 1.
package browsersuite
