package mapper_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
)

type hasArtist struct {
	_      struct{}    `kv:"entity=artists"`
	Name   string      `kv:"key"`
	Albums []*hasAlbum `kv:"backref=Artist"`
}

type hasAlbum struct {
	_      struct{} `kv:"entity=albums"`
	Title  string   `kv:"key"`
	Artist string   `kv:"ref=artists,index"`
	Year   int
}

func ExampleHas() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	artists, err := mapper.Register[hasArtist, string](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	err = artists.Saving("Albums").Put(ctx,
		&hasArtist{Name: "Ada", Albums: []*hasAlbum{{Title: "Notes", Year: 1999}}},
		&hasArtist{Name: "Bo", Albums: []*hasAlbum{{Title: "Tides", Year: 2004}}})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	recent, err := artists.Where(mapper.Has("Albums", mapper.Ge("Year", 2000))).First(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(recent.Name)
	// Output: Bo
}
