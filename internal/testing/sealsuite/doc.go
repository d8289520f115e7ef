// Package sealsuite tests encrypted and compressed records on every store.
package sealsuite
