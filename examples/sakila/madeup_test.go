package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeTable writes a table's file, with rows for the keys from 1 to n.
func writeTable[T any](t *testing.T, folder, table string, n int, newRow func(id int) T) {
	var lines bytes.Buffer
	for id := 1; id <= n; id++ {
		must(t, json.NewEncoder(&lines).Encode(newRow(id)))
	}
	must(t, os.WriteFile(filepath.Join(folder, table+".jsonl"), lines.Bytes(), 0o600))
}

// madeUpShop returns a folder with a small shop, in which every question has an answer.
func madeUpShop(t *testing.T) string {
	const (
		few     = 4
		films   = 30
		rentals = 60
	)
	customers := []int{1, 148, 526} // those that the questions name
	emails := []string{"a@example.com", "b@example.com", "ANDREA.HENDERSON@sakilacustomer.org"}
	name := func(kind string, id int) string { return fmt.Sprint(kind, " ", id) }
	dir := t.TempDir()
	writeTable(t, dir, "country", few, func(id int) Country { return Country{ID: id, Name: name("country", id)} })
	writeTable(t, dir, "city", few, func(id int) City { return City{ID: id, Name: name("city", id), CountryID: 1 + id%few} })
	writeTable(t, dir, "address", few, func(id int) Address { return Address{ID: id, CityID: 1 + id%few} })
	writeTable(t, dir, "store", 2, func(id int) Store { return Store{ID: id, AddressID: id, ManagerID: id} })
	writeTable(t, dir, "staff", 2, func(id int) Staff { return Staff{ID: id, Username: name("staff", id), AddressID: id, StoreID: id} })
	writeTable(t, dir, "customer", len(customers), func(id int) Customer {
		return Customer{ID: customers[id-1], Email: emails[id-1], StoreID: 1, AddressID: id}
	})
	writeTable(t, dir, "language", 1, func(id int) Language { return Language{ID: id} })
	writeTable(t, dir, "film", films, func(id int) Film {
		title := name([]string{"ALIEN", "BIRD", "CAT"}[id%3], id)
		return Film{ID: id, Title: title, Length: 90 + id%7, Rating: []string{"G", "PG"}[id%2], Features: []string{"Trailers"}, LanguageID: 1}
	})
	writeTable(t, dir, "actor", few, func(id int) Actor { return Actor{ID: id, Person: Person{"actor", name("number", id)}} })
	writeTable(t, dir, "category", few, func(id int) Category { return Category{ID: id, Name: name("category", id)} })
	writeTable(t, dir, "film_actor", films, func(id int) FilmActor { return FilmActor{FilmActorKey: FilmActorKey{1 + id/few, 1 + id%few}} })
	writeTable(t, dir, "film_category", films, func(id int) FilmCategory { return FilmCategory{FilmCategoryKey: FilmCategoryKey{id, 1 + id%few}} })
	writeTable(t, dir, "inventory", films, func(id int) Inventory { return Inventory{ID: id, StoreID: 1 + id%2, FilmID: id} })
	writeTable(t, dir, "rental", rentals, func(id int) Rental {
		r := Rental{ID: id, CustomerID: customers[id%len(customers)], StaffID: 1, InventoryID: 1 + id%films}
		r.Rented = time.Date(2005, time.June, 15+id, 0, 0, 0, 0, time.UTC)
		if id%5 > 0 {
			r.Returned = new(r.Rented.AddDate(0, 0, 3))
		}
		return r
	})
	writeTable(t, dir, "payment", rentals, func(id int) Payment {
		return Payment{ID: id, Cents: 99 * id, CustomerID: customers[id%len(customers)], StaffID: 2, RentalID: &id}
	})
	return dir
}
