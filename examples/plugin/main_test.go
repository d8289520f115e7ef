package main

import (
	"testing"

	"github.com/kvmap/kvmap/codec/codectest"
)

func TestCBORConforms(t *testing.T) {
	if err := codectest.Check(newCBOR()); err != nil {
		t.Fatal(err)
	}
}

func Example() {
	main()
	// Output: warmest on the roof: reading 3, 21 °C
}
