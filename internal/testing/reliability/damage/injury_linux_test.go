package damage

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// The kinds of injury.
const (
	flip     = "flipped bit"
	truncate = "truncation"
	zero     = "zeroed sector"
)

const sectorSize = 512

// injury is the damage of one trial.
type injury struct {
	image              *image
	kind, region, file string
	offset, bit        int
}

// choose gives each region the same share of the trials, however small it is.
func choose(images []image, seed uint64, trial int) injury {
	random := rand.New(rand.NewPCG(seed, uint64(trial)))
	in := injury{image: &images[random.IntN(len(images))], kind: flip, bit: random.IntN(8)}
	names := slices.Sorted(maps.Keys(in.image.Regions))
	in.region = names[random.IntN(len(names))]
	switch random.IntN(20) {
	case 0, 1:
		in.kind = truncate
	case 2:
		in.kind = zero
	}
	stretches := in.image.Regions[in.region]
	s := stretches[random.IntN(len(stretches))]
	in.file = s.File
	in.offset = s.From + random.IntN(s.To-s.From)
	return in
}

func (in injury) files() map[string][]byte {
	files := maps.Clone(in.image.Files)
	content := bytes.Clone(files[in.file])
	switch in.kind {
	case flip:
		content[in.offset] ^= 1 << in.bit
	case truncate:
		content = content[:in.offset]
	case zero:
		sector := content[in.offset&^(sectorSize-1):]
		clear(sector[:min(sectorSize, len(sector))])
	}
	files[in.file] = content
	return files
}

func (in injury) String() string {
	return fmt.Sprintf("%s at byte %d (bit %d) of %s, in %q of a %s store", in.kind, in.offset, in.bit, in.file, in.region, in.image.State)
}
