package main

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

// This is how object mappers for Redis store a struct: a hash for each record,
// with lists as JSON, and no indexes. It is written by hand, without reflection,
// and pipelines its bulk gets.

type hashTable[T any, P record[T, int64]] struct {
	client rueidis.Client
	prefix string
	to     func(*T) map[string]string
	from   func(int64, map[string]string) (*T, error)
}

type clientCloser struct{ rueidis.Client }

func (c clientCloser) Close() error {
	c.Client.Close()
	return nil
}

func openHashes(url string) (*database, error) {
	client, err := connectRedis(url)
	if err != nil {
		return nil, err
	}
	return &database{
		Closer:    clientCloser{client},
		users:     hashTable[User, *User]{client, "user:", userToHash, userFromHash},
		addresses: hashTable[Address, *Address]{client, "address:", addressToHash, addressFromHash},
	}, nil
}

func addressToHash(a *Address) map[string]string {
	return map[string]string{"Street": a.Street, "City": a.City, "Zip": a.Zip}
}

func addressFromHash(id int64, h map[string]string) (*Address, error) {
	return &Address{ID: id, Street: h["Street"], City: h["City"], Zip: h["Zip"]}, nil
}

func userToHash(u *User) map[string]string {
	tags, _ := json.Marshal(u.Tags) // these types cannot fail
	keys, _ := json.Marshal(u.AddressKeys)
	return map[string]string{
		"Email": u.Email, "Name": u.Name, "City": u.City, "Bio": u.Bio, "Age": strconv.Itoa(u.Age),
		"Created": strconv.FormatInt(u.Created.UnixNano(), 10), "Tags": string(tags), "AddressKeys": string(keys),
	}
}

func userFromHash(id int64, h map[string]string) (*User, error) {
	age, err := strconv.Atoi(h["Age"])
	if err != nil {
		return nil, err
	}
	created, err := strconv.ParseInt(h["Created"], 10, 64)
	if err != nil {
		return nil, err
	}
	u := &User{ID: id, Email: h["Email"], Name: h["Name"], City: h["City"], Bio: h["Bio"], Age: age, Created: time.Unix(0, created)}
	if err := json.Unmarshal([]byte(h["Tags"]), &u.Tags); err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(h["AddressKeys"]), &u.AddressKeys); err != nil {
		return nil, err
	}
	return u, nil
}

func (t hashTable[T, P]) name(key int64) string { return t.prefix + strconv.FormatInt(key, 10) }

func (t hashTable[T, P]) insert(records []*T) error {
	// As one transaction the batch is atomic, and Redis syncs it once.
	commands := append(make(rueidis.Commands, 0, len(records)+2), t.client.B().Multi().Build())
	for _, r := range records {
		set := t.client.B().Hset().Key(t.name(P(r).key())).FieldValue()
		for field, value := range t.to(r) {
			set = set.FieldValue(field, value)
		}
		commands = append(commands, set.Build())
	}
	commands = append(commands, t.client.B().Exec().Build())
	return each(t.client.DoMulti(ctx, commands...), rueidis.RedisResult.Error)
}

func (t hashTable[T, P]) decode(key int64, reply rueidis.RedisResult) (*T, error) {
	hash, err := reply.AsStrMap()
	if err != nil {
		return nil, err
	}
	return t.from(key, hash)
}

func (t hashTable[T, P]) get(key int64) (*T, error) {
	return t.decode(key, t.client.Do(ctx, t.client.B().Hgetall().Key(t.name(key)).Build()))
}

func (t hashTable[T, P]) getMany(keys []int64) (found []*T, err error) {
	commands := make(rueidis.Commands, len(keys))
	for i, key := range keys {
		commands[i] = t.client.B().Hgetall().Key(t.name(key)).Build()
	}
	found = make([]*T, len(keys))
	for i, reply := range t.client.DoMulti(ctx, commands...) {
		if found[i], err = t.decode(keys[i], reply); err != nil {
			return nil, err
		}
	}
	return found, nil
}
