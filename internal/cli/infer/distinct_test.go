package infer

import (
	"strconv"
	"testing"
)

func TestARepeatedValueIsFoundAmongThoseOnDisk(t *testing.T) {
	var d distinct
	defer d.close()
	for i := 3 * heldBytes / hashSize; i > 0; i-- {
		d.add(strconv.AppendInt(nil, int64(i), 10))
	}
	if repeats, err := d.repeats(); repeats || err != nil {
		t.Fatalf("with none: got %t, %v", repeats, err)
	}
	d.add([]byte("200000"))
	if repeats, err := d.repeats(); !repeats || err != nil {
		t.Errorf("with one: got %t, %v", repeats, err)
	}
}
