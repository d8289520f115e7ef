package memtable

import (
	"encoding/binary"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// A batch is writes in the form that both the log and a Table keep. It is a list of sections,
// each with a space's name and its entries, so two batches in a row are a batch too.
// docs/format-stores.md specifies the bytes.
const (
	sectionHeaderSize = 2 + 4 // the length of the name, and the count of entries
	entryHeaderSize   = 2 + 4 // the lengths of the key and of the stored value, which is 0 for a delete
)

// Encode returns the batch of some writes. It is smallest if they are sorted by space.
func Encode(writes []*stores.Write) []byte {
	size := 0
	for i, w := range writes {
		if i == 0 || w.Space != writes[i-1].Space {
			size += sectionHeaderSize + len(w.Space)
		}
		size += entryHeaderSize + len(w.Key) + storedSize(w)
	}
	batch := make([]byte, 0, size)
	for len(writes) > 0 {
		count := 1
		for count < len(writes) && writes[count].Space == writes[0].Space {
			count++
		}
		batch = appendSection(batch, writes[:count])
		writes = writes[count:]
	}
	return batch
}

func storedSize(w *stores.Write) int {
	if w.Delete {
		return 0
	}
	return expiry.StoredSize(w.Value, w.Expires)
}

func appendSection(batch []byte, writes []*stores.Write) []byte {
	space := writes[0].Space
	batch = binary.BigEndian.AppendUint16(batch, uint16(len(space)))
	batch = binary.BigEndian.AppendUint32(batch, uint32(len(writes)))
	batch = append(batch, space...)
	for _, w := range writes {
		batch = binary.BigEndian.AppendUint16(batch, uint16(len(w.Key)))
		batch = binary.BigEndian.AppendUint32(batch, uint32(storedSize(w)))
		batch = append(batch, w.Key...)
		if !w.Delete {
			batch = expiry.Append(batch, w.Value, w.Expires)
		}
	}
	return batch
}

// parseSection reads the start of the section that data begins with.
func parseSection(data []byte) (space []byte, count, size int) {
	size = sectionHeaderSize + int(binary.BigEndian.Uint16(data))
	return data[sectionHeaderSize:size], int(binary.BigEndian.Uint32(data[2:])), size
}

// parseEntry reads the entry that data begins with. stored is empty for a delete.
func parseEntry(data []byte) (key, stored []byte) {
	keyEnd := entryHeaderSize + int(binary.BigEndian.Uint16(data))
	end := keyEnd + int(binary.BigEndian.Uint32(data[2:]))
	return data[entryHeaderSize:keyEnd:keyEnd], data[keyEnd:end:end]
}
