package redis

import "strings"

// largeRequest is the size from which a command would hold up others on a shared connection.
const largeRequest = 256 << 10

// command is a name and its arguments. It may be sent after its caller has
// left, so it shares no memory with the caller.
type command []string

// route returns the word that chooses a cluster's shard: the first argument, or a
// script's first key or else argument.
func (cmd command) route() string {
	if strings.HasPrefix(cmd[0], "EVAL") {
		return cmd[3]
	}
	return cmd[1]
}

// requestSize returns the bytes in the commands' words.
func requestSize(commands ...command) int {
	size := 0
	for _, cmd := range commands {
		for _, word := range cmd {
			size += len(word)
		}
	}
	return size
}
