//go:build race

package faults

func init() { raceShare = 0.2 }
