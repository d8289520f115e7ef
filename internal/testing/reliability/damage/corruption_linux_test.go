package damage

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// The kinds of corruption.
const (
	flip     = "flipped bit"
	truncate = "truncation"
	zero     = "zeroed sector"
)

const sectorSize = 512

// corruption is the damage of one trial.
type corruption struct {
	image              *image
	kind, region, file string
	offset, bit        int
}

// choose gives each region the same share of the trials, however small it is.
func choose(images []image, seed uint64, trial int) corruption {
	random := rand.New(rand.NewPCG(seed, uint64(trial)))
	c := corruption{image: &images[random.IntN(len(images))], kind: flip, bit: random.IntN(8)}
	names := slices.Sorted(maps.Keys(c.image.Regions))
	c.region = names[random.IntN(len(names))]
	switch random.IntN(20) {
	case 0, 1:
		c.kind = truncate
	case 2:
		c.kind = zero
	}
	extents := c.image.Regions[c.region]
	s := extents[random.IntN(len(extents))]
	c.file = s.File
	c.offset = s.From + random.IntN(s.To-s.From)
	return c
}

func (c corruption) files() map[string][]byte {
	files := maps.Clone(c.image.Files)
	content := bytes.Clone(files[c.file])
	switch c.kind {
	case flip:
		content[c.offset] ^= 1 << c.bit
	case truncate:
		content = content[:c.offset]
	case zero:
		sector := content[c.offset&^(sectorSize-1):]
		clear(sector[:min(sectorSize, len(sector))])
	}
	files[c.file] = content
	return files
}

func (c corruption) String() string {
	return fmt.Sprintf("%s at byte %d (bit %d) of %s, in %q of a %s store", c.kind, c.offset, c.bit, c.file, c.region, c.image.State)
}
