package scale

import (
	"iter"
	"math/rand/v2"
	"strconv"
)

// user has about 130 bytes. Its indexed values have nothing to do with the order of the keys.
type user struct {
	_     struct{} `kv:"entity=users"`
	ID    int      `kv:"key"`
	Email string   `kv:"unique"`
	Team  int      `kv:"index"`
	Score int
	Note  string
}

// migrated is a user after the migration, which computes Level.
type migrated struct {
	_     struct{} `kv:"entity=users"`
	ID    int      `kv:"key"`
	Email string   `kv:"unique"`
	Team  int      `kv:"index"`
	Score int
	Note  string
	Level int
}

const teamSize = 100

// dataset is a count of users, with the keys from 1 up. Each follows from its key
// and the seed, so that results are checked without keeping any.
type dataset int

func (d dataset) user(id int) user {
	random := rand.NewPCG(*seed, uint64(id))
	word := func() string { return strconv.FormatUint(random.Uint64(), 36) }
	return user{
		ID: id, Email: word() + "." + strconv.Itoa(id) + "@example.com", Note: word() + " is a note of no interest on " + word(),
		Team: d.shuffle(id, 2654435761) / teamSize, Score: d.shuffle(id, 2246822519),
	}
}

func (d dataset) migrated(id int) migrated {
	u := d.user(id)
	return migrated{ID: id, Email: u.Email, Team: u.Team, Score: u.Score, Note: u.Note, Level: u.Score%7 + 1}
}

// shuffle gives each key its own number below the count, for a prime above the count.
func (d dataset) shuffle(id int, prime uint64) int {
	return int((uint64(id)*prime + *seed%prime) % uint64(d))
}

func (d dataset) users() iter.Seq2[*user, error] {
	return func(yield func(*user, error) bool) {
		for i := range int(d) {
			if !yield(new(d.user(i+1)), nil) {
				return
			}
		}
	}
}
