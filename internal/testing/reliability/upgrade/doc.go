// Package upgrade tests that stores written by released versions open whole.
//
// The archives in testdata are named RELEASE.CONTENT.SCHEME.zip, and are never
// replaced. To add those of a release, run this in a checkout of it:
//
//	go test ./internal/testing/reliability/upgrade -run TestReleasedStoresKeep -args -keep=RELEASE
package upgrade
