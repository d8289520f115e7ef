// Package hassuite tests how much mapper.Has reads of a backref, on every store that keeps one.
package hassuite
