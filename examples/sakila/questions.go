package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// row is a line of an answer, as an SQL query would give it.
type row []any

var questions = []struct {
	text   string
	answer func(*shop, context.Context) ([]row, error)
}{
	{"The city and country of customer 1", (*shop).customerHome},
	{"The actors of film 1, by key", (*shop).cast},
	{"The manager of store 2, and that manager's store (a cycle)", (*shop).manager},
	{"The films of rentals 1 to 5", (*shop).firstRentals},
	{"The customer with a given e-mail address", (*shop).byEmail},
	{"The three latest rentals of customer 148", (*shop).latestRentals},
	{"Rentals not yet returned", (*shop).outstanding},
	{"Rentals in July 2005", (*shop).july},
	{"PG films with trailers", (*shop).trailers},
	{"Films by length, longest first, then by title: rows 21 to 25", (*shop).longest},
	{"Films whose title starts with ALI", (*shop).titles},
	{"Payments of customer 526: how many, and their sum in cents", (*shop).paid},
	{"The three categories that earned most, in cents", (*shop).earnings},
}

func (s *shop) answerAll(ctx context.Context, out io.Writer) error {
	for i, q := range questions {
		rows, err := q.answer(s, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", q.text, err)
		}
		text, err := json.Marshal(rows)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n%d. %s\n%s\n", i+1, q.text, text)
	}
	return nil
}

// rowsOf makes a row of each record.
func rowsOf[T any](records []T, toRow func(T) row) []row {
	var rows []row
	for _, r := range records {
		rows = append(rows, toRow(r))
	}
	return rows
}

// count answers with the number of records that a query finds.
func count[T any](ctx context.Context, q mapper.Query[T]) ([]row, error) {
	n, err := q.Count(ctx)
	if err != nil {
		return nil, err
	}
	return []row{{n}}, nil
}

// list answers with a row for each record that a query finds.
func list[T any](ctx context.Context, q mapper.Query[T], toRow func(*T) row) ([]row, error) {
	records, err := q.List(ctx)
	if err != nil {
		return nil, err
	}
	return rowsOf(records, toRow), nil
}

func (s *shop) customerHome(ctx context.Context) ([]row, error) {
	c, err := s.customers.With("Address.City.Country").Get(ctx, 1)
	if err != nil {
		return nil, err
	}
	return []row{{c.Address.City.Name, c.Address.City.Country.Name}}, nil
}

func (s *shop) cast(ctx context.Context) ([]row, error) {
	film, err := s.films.With("Roles.Actor").Get(ctx, 1)
	if err != nil {
		return nil, err
	}
	return rowsOf(film.Roles, func(r *FilmActor) row { return row{r.Actor.ID, r.Actor.FirstName, r.Actor.LastName} }), nil
}

func (s *shop) manager(ctx context.Context) ([]row, error) {
	store, err := s.stores.With("Manager.Store").Get(ctx, 2)
	if err != nil {
		return nil, err
	}
	return []row{{store.Manager.ID, store.Manager.Store.ID}}, nil
}

func (s *shop) firstRentals(ctx context.Context) ([]row, error) {
	type rented struct {
		ID    int
		Title string `kv:"from=Inventory.Film.Title"`
	}
	rentals, err := mapper.Select[rented](ctx, s.rentals.Where(mapper.Le("ID", 5)))
	if err != nil {
		return nil, err
	}
	return rowsOf(rentals, func(r rented) row { return row{r.ID, r.Title} }), nil
}

func (s *shop) byEmail(ctx context.Context) ([]row, error) {
	q := s.customers.Where(mapper.Eq("Email", "ANDREA.HENDERSON@sakilacustomer.org"))
	return list(ctx, q, func(c *Customer) row { return row{c.ID} })
}

func (s *shop) latestRentals(ctx context.Context) ([]row, error) {
	c, err := s.customers.Get(ctx, 148)
	if err != nil {
		return nil, err
	}
	rentals, err := c.LatestRentals.Get(ctx)
	if err != nil {
		return nil, err
	}
	return rowsOf(rentals, func(r *Rental) row { return row{r.ID} }), nil
}

func (s *shop) outstanding(ctx context.Context) ([]row, error) {
	return count(ctx, s.rentals.Where(mapper.Eq("Returned", nil)))
}

func (s *shop) july(ctx context.Context) ([]row, error) {
	first := time.Date(2005, time.July, 1, 0, 0, 0, 0, time.UTC)
	return count(ctx, s.rentals.Where(mapper.Ge("Rented", first), mapper.Lt("Rented", first.AddDate(0, 1, 0))))
}

func (s *shop) trailers(ctx context.Context) ([]row, error) {
	return count(ctx, s.films.Where(mapper.Eq("Rating", "PG"), mapper.Contains("Features", "Trailers")))
}

func (s *shop) longest(ctx context.Context) ([]row, error) {
	q := s.films.Where().OrderBy("-Length", "Title").Offset(20).Limit(5)
	return list(ctx, q, func(f *Film) row { return row{f.ID} })
}

func (s *shop) titles(ctx context.Context) ([]row, error) {
	q := s.films.Where(mapper.Prefix("Title", "ALI")).OrderBy("Title")
	return list(ctx, q, func(f *Film) row { return row{f.Title} })
}

func (s *shop) paid(ctx context.Context) ([]row, error) {
	type total struct {
		Payments int `kv:"count"`
		Cents    int `kv:"sum=Cents"`
	}
	totals, err := mapper.Select[total](ctx, s.payments.Where(mapper.Eq("CustomerID", 526)))
	if err != nil {
		return nil, err
	}
	return rowsOf(totals, func(t total) row { return row{t.Payments, t.Cents} }), nil
}

func (s *shop) earnings(ctx context.Context) ([]row, error) {
	type earned struct {
		Category string `kv:"from=Rental.Inventory.Film.Genre.Category.Name"`
		Cents    int    `kv:"sum=Cents"`
	}
	// A few payments are for no rental, and so for no category.
	groups, err := mapper.Select[earned](ctx, s.payments.Where(mapper.Ne("RentalID", nil)))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(groups, func(a, b earned) int { return cmp.Compare(b.Cents, a.Cents) })
	return rowsOf(groups[:min(3, len(groups))], func(e earned) row { return row{e.Category, e.Cents} }), nil
}
