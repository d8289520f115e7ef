// Package kvmap stores Go structs in key-value stores. It has no code of its
// own: start with package [github.com/kvmap/kvmap/mapper].
package kvmap
