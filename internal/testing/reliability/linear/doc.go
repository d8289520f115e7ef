// Package linear has only tests. They record what several clients ask and are
// told at the same time, and have porcupine check that each history is
// linearizable: that every call took effect at one moment between its start and
// its end.
//
//	go test ./internal/testing/reliability/linear -v -long -seed 1
//
// A seed fixes the requests, though not how they interleave. So a history that
// fails is saved, as a page for a browser.
package linear
