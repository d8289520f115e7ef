package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// BenchmarkCommands times each command as a whole process, on a store of 1,000 users and one of 100,000.
// The HTTP benchmarks stand for serve, and the commands that need an Aerospike server are left out.
func BenchmarkCommands(b *testing.B) {
	for _, n := range []int{1000, cliUsers} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := newShell(b, n)
			store := *scheme + ":store"
			s.run(b, "output", "kvmap", "copy", "--store", "app.db", store)
			s.run(b, "output", "kvmap", "kv", "set", "settings", "motd", "hello", "--create", "--store", store)
			s.run(b, "users.jsonl", "kvmap", "export", "users", "--store", store)
			s.run(b, "user.json", "kvmap", "get", "users", "7", "--json", "--store", store)
			user := string(must(os.ReadFile(filepath.Join(s.dir, "user.json"))))
			for _, c := range commands(n, user) {
				s.before = nil
				if c.before != nil {
					s.before = append([]string{"--store", store}, c.before...)
				}
				args := append([]string{"--store", store}, c.args...)
				s.time(b, c.name, c.mark, c.marks, "kvmap", args...)
			}
		})
	}
}

// command is a call of kvmap, which must succeed. If it has a mark, its output has that some number of times.
type command struct {
	name         string
	before, args []string
	mark         string
	marks        int
}

// commands are for a store with n users, one of which is given in JSON.
func commands(n int, user string) []command {
	words := strings.Fields
	count := fmt.Sprint(n)
	put := []string{"put", "users", user, "--replace"}
	set := words("kv set settings motd hello --replace")
	const email = `"Email":`
	return []command{
		{"entities", nil, words("entities"), count, 1},
		{"get", nil, words("get users 7 --json"), email, 1},
		{"query by index", nil, words("query users --order Created --limit 20 --json"), email, 20},
		{"query count", nil, words("query users Age>0 --count"), count, 1},
		{"query as a table", nil, words("query users"), "@example.com", n},
		{"query as CSV", nil, words("query users --csv"), "@example.com", n},
		{"structs", nil, words("structs users"), "type User struct", 1},
		{"export", nil, words("export users"), email, n},
		{"import", nil, words("import users.jsonl --store " + *scheme + ":new"), count, 1},
		{"verify", nil, words("verify"), "", 0}, // which lists three missing addresses for each user
		{"copy", nil, words("copy " + *scheme + ":new"), "", 0},
		{"backup", nil, words("backup new"), "", 0},
		{"compact", nil, words("compact new"), "", 0},
		{"reindex", nil, words("reindex"), "", 0},
		{"delete", put, words("delete users 7"), "", 0},
		{"put", nil, put, "", 0},
		{"set", put, words("set users 7 City=Brno"), "", 0},
		{"kv get", nil, words("kv get settings motd"), "hello", 1},
		{"kv list", nil, words("kv list settings"), "hello", 1},
		{"kv set", nil, set, "", 0},
		{"kv delete", set, words("kv delete settings motd"), "", 0},
		{"aerospike digest", nil, words("aerospike digest users ada"), "\n", 1},
		{"completion", nil, words("completion bash"), "# bash completion V2", 1},
	}
}
