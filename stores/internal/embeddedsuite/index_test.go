package embeddedsuite_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// The lives are so short that many end, and are swept, between the writes.
func TestNoMixOfLivesLosesAnEntryOrLeavesOneBehind(t *testing.T) {
	each(t, onDisk, func(t *testing.T, url string) {
		const keys, brief = 40, 20
		random := rand.New(rand.NewPCG(1, 0))
		s := open(t, url, stores.Options{})
		lasting := map[int]bool{}
		for step := range 150 {
			var writes []stores.Write
			for _, key := range random.Perm(keys)[:1+random.IntN(12)] {
				w := stores.Write{Space: "s", Key: number(key)}
				switch kind := random.IntN(8); kind {
				case 0:
					w.Delete = true
				case 1:
				case 2:
					w.Expires = time.Now().Add(time.Duration(1+random.IntN(48)) * time.Hour).UnixMilli()
				default:
					w.Expires = time.Now().UnixMilli() + random.Int64N(brief)
				}
				lasting[key] = !w.Delete && (w.Expires == 0 || w.Expires > time.Now().UnixMilli()+brief)
				writes = append(writes, w)
			}
			write(t, s, writes...)
			if step%3 == 0 {
				embedded.HooksOf(s).SweepAll()
			}
			if step%40 == 39 {
				must(t, s.Close())
				s = open(t, url, stores.Options{})
			}
		}
		time.Sleep(brief * time.Millisecond)
		embedded.HooksOf(s).SweepAll()
		want := 0
		for _, lasts := range lasting {
			if lasts {
				want++
			}
		}
		wantCount(t, s, "s", want)
		if held, err := embedded.HooksOf(s).Held("s"); held != want || err != nil {
			t.Errorf("the engine holds %d entries (%v), want %d", held, err, want)
		}
	})
}
