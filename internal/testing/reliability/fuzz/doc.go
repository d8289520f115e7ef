// Package fuzz has the fuzz targets whose input needs a store to be read against.
// The others are beside their parsers. This runs them all, with capped memory:
//
//	.ci/fuzz [TIME [PATTERN]]
package fuzz
