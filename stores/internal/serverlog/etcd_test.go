package serverlog_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestEtcdFollowerOutlastsEachMember(t *testing.T) {
	t.Parallel()
	cluster := servertest.NewEtcdCluster(t, 3)
	url := cluster.URL()
	writer := open(t, url)
	reader := open(t, url)
	f := follow(t, reader, stores.LogStart{})
	for _, member := range cluster.Members {
		member.Kill()
		appendOnce(t, writer, member.Addr)
		f = f.wantAcrossOutage(reader, member.Addr)
		must(t, member.Restart())
	}
}
