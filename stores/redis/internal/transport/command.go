package transport

import (
	"strings"

	"github.com/redis/rueidis"
)

// LargeRequest is the size in bytes above which a request would hold up others on a shared
// connection.
const LargeRequest = 256 << 10

// Command is a command's name and its arguments. It may still be sent after its caller has
// returned, so it must share no memory with the caller.
type Command []string

// route returns the word whose slot chooses a cluster's shard. That is the first argument, or for a
// script the first key, or the first argument if it has no keys.
func (cmd Command) route() string {
	if strings.HasPrefix(cmd[0], "EVAL") {
		return cmd[3]
	}
	return cmd[1]
}

// RequestSize returns the bytes in the commands' words.
func RequestSize(commands ...Command) int {
	size := 0
	for _, cmd := range commands {
		for _, word := range cmd {
			size += len(word)
		}
	}
	return size
}

// SlotCount is the number of hash slots in a cluster.
const SlotCount = 16384

// SlotOf returns the hash slot of a Redis key.
func SlotOf(name string) int {
	routed := rueidis.Completed{}.SetSlot(name)
	return int(routed.Slot())
}
