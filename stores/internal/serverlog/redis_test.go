package serverlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// redisAdmin returns a function that runs a command, given as words, on the server.
func redisAdmin(t *testing.T, server *servertest.Server) func(command string) string {
	client, err := rueidis.NewClient(rueidis.MustParseURL(server.BaseURL()))
	must(t, err)
	t.Cleanup(client.Close)
	return func(command string) string {
		t.Helper()
		reply, err := client.Do(t.Context(), client.B().Arbitrary(strings.Fields(command)...).Build()).ToAny()
		must(t, err)
		return fmt.Sprint(reply)
	}
}

func TestRedisFollowersWorkWithAndWithoutChannelRights(t *testing.T) {
	t.Parallel()
	for _, engine := range []*servertest.Engine{servertest.Redis, servertest.Valkey} {
		t.Run(engine.String(), func(t *testing.T) {
			server := servertest.New(t, engine)
			do := redisAdmin(t, server)
			const grants = " on >pw ~kvmap:default:* +@connection +@read +@write +@scripting -@dangerous +time +info +config|get"
			do("ACL SETUSER narrow" + grants)
			do("ACL SETUSER wide" + grants + " &kvmap:default:logs +publish +subscribe")
			narrow := open(t, "redis://narrow:pw@"+server.Addr)
			wide := open(t, "redis://wide:pw@"+server.Addr)
			awaitSubscribers := func(n int) {
				want := fmt.Sprint(" ", n, "]")
				eventually(t, "subscribers are"+want, func() bool { return strings.HasSuffix(do("PUBSUB NUMSUB kvmap:default:logs"), want) })
			}

			awaitSubscribers(0)
			followers := []*follower{follow(t, narrow, stores.LogStart{}), follow(t, wide, stores.LogStart{}), follow(t, wide, stores.LogStart{})}
			awaitSubscribers(1)
			for _, writer := range []stores.Store{wide, narrow} {
				appendTexts(t, writer, "a")
				for _, f := range followers {
					f.want("a")
				}
			}
			if stats := do("INFO commandstats"); !strings.Contains(stats, "cmdstat_publish:calls=1,") {
				t.Errorf("want one PUBLISH, of the user who may: %s", stats)
			}
			do("CLIENT KILL TYPE pubsub")
			awaitSubscribers(1)
			for _, f := range followers {
				f.stop()
			}
			awaitSubscribers(0)
		})
	}
}

func TestRedisFollowerGoesOnAfterAFailover(t *testing.T) {
	t.Parallel()
	sentinel := servertest.NewSentinel(t)
	url := sentinel.URL()
	writer := open(t, url)
	reader := open(t, url)
	f := follow(t, reader, stores.LogStart{})
	appendTexts(t, writer, "before")
	f.want("before")
	must(t, sentinel.Replica.Await(1, "before", "HVALS", "kvmap:test1:values:log"))

	sentinel.Primary.Kill()
	must(t, sentinel.Failover())
	appendOnce(t, writer, "after")
	f.wantAcrossOutage(reader, "after")
}

func TestRedisWritesNothingIfALogIsDamaged(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Redis)
	do := redisAdmin(t, server)
	store := open(t, server.BaseURL())
	do("HSET kvmap:default:values:log \xff short")
	wantDamagedEnd(t, store)
}
