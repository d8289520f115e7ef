package mapper_test

import (
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores/cache"
)

func TestADBThatWasNeverOpenedHasNoCacheStats(t *testing.T) {
	if stats := new(mapper.DB).CacheStats(); stats != (cache.Stats{}) {
		t.Errorf("got %+v", stats)
	}
}
