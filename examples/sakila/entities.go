package main

import (
	"time"

	"github.com/kvmap/kvmap/lazy"
)

// The json tags are for reading the input files. Only kv tags affect storage.

// Stamped is embedded in each entity that has a time of last change.
type Stamped struct {
	LastUpdate time.Time `json:"last_update"`
}

// Country is where cities are.
type Country struct {
	_    struct{} `kv:"entity=country"`
	ID   int      `kv:"key" json:"country_id"`
	Name string   `json:"country"`
	Stamped
}

// City is where addresses are.
type City struct {
	_         struct{} `kv:"entity=city"`
	ID        int      `kv:"key" json:"city_id"`
	Name      string   `json:"city"`
	CountryID int      `kv:"ref=country,ondelete=restrict" json:"country_id"`
	Country   *Country `kv:"join=CountryID" json:"-"`
	Stamped
}

// Address is that of a customer, a store or a member of staff.
type Address struct {
	_          struct{} `kv:"entity=address"`
	ID         int      `kv:"key" json:"address_id"`
	Line1      string   `json:"address"`
	Line2      *string  `json:"address2"`
	District   string   `json:"district"`
	PostalCode *string  `json:"postal_code"`
	Phone      string   `json:"phone"`
	CityID     int      `kv:"ref=city,ondelete=restrict" json:"city_id"`
	City       *City    `kv:"join=CityID" json:"-"`
	Stamped
}

// Store and Staff refer to each other.
type Store struct {
	_         struct{} `kv:"entity=store"`
	ID        int      `kv:"key" json:"store_id"`
	AddressID int      `kv:"ref=address,ondelete=restrict" json:"address_id"`
	ManagerID int      `kv:"ref=staff,ondelete=restrict,unique" json:"manager_staff_id"`
	Manager   *Staff   `kv:"join=ManagerID" json:"-"`
	Stamped
}

// Person is embedded in the entities that are people.
type Person struct {
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
}

// Staff is someone who works in a store.
type Staff struct {
	_  struct{} `kv:"entity=staff"`
	ID int      `kv:"key" json:"staff_id"`
	Person
	Email     string `json:"email"`
	Username  string `kv:"unique" json:"username"`
	Active    bool   `json:"active"`
	AddressID int    `kv:"ref=address,ondelete=restrict" json:"address_id"`
	StoreID   int    `kv:"ref=store,ondelete=restrict" json:"store_id"`
	Store     *Store `kv:"join=StoreID" json:"-"`
	Stamped
}

// Customer is someone who rents films.
type Customer struct {
	_  struct{} `kv:"entity=customer"`
	ID int      `kv:"key" json:"customer_id"`
	Person
	Email     string    `kv:"unique" json:"email"`
	Active    bool      `json:"active"`
	Created   time.Time `json:"create_date"`
	StoreID   int       `kv:"ref=store,ondelete=restrict" json:"store_id"`
	AddressID int       `kv:"ref=address,ondelete=restrict" json:"address_id"`
	Address   *Address  `kv:"join=AddressID" json:"-"`
	Stamped

	LatestRentals lazy.Many[Rental] `kv:"backref=CustomerID,order=-Rented,limit=3" json:"-"`
}

// Language is that of a film.
type Language struct {
	_    struct{} `kv:"entity=language"`
	ID   int      `kv:"key" json:"language_id"`
	Name string   `json:"name"`
	Stamped
}

// Film is a title that stores have copies of.
type Film struct {
	_                  struct{} `kv:"entity=film"`
	ID                 int      `kv:"key" json:"film_id"`
	Title              string   `kv:"index" json:"title"`
	Description        string   `json:"description"`
	Year               int      `json:"release_year"`
	Length             int      `json:"length"`
	Rating             string   `json:"rating"`
	Features           []string `kv:"index" json:"special_features"`
	RentalDays         int      `json:"rental_duration"`
	RentalCents        int      `json:"rental_rate_cents"`
	ReplacementCents   int      `json:"replacement_cost_cents"`
	LanguageID         int      `kv:"ref=language,ondelete=restrict" json:"language_id"`
	OriginalLanguageID *int     `kv:"ref=language,ondelete=unlink" json:"original_language_id"`
	Stamped

	Roles []*FilmActor  `kv:"backref=FilmID" json:"-"`
	Genre *FilmCategory `kv:"backref=FilmID" json:"-"`
}

// Actor is someone who plays in films.
type Actor struct {
	_  struct{} `kv:"entity=actor"`
	ID int      `kv:"key" json:"actor_id"`
	Person
	Stamped
}

// Category is a genre.
type Category struct {
	_    struct{} `kv:"entity=category"`
	ID   int      `kv:"key" json:"category_id"`
	Name string   `json:"name"`
	Stamped
}

// FilmActor links a film and an actor, by a composite key.
type FilmActor struct {
	_            struct{} `kv:"entity=film_actor"`
	FilmActorKey `kv:"key"`
	Actor        *Actor `kv:"join=ActorID" json:"-"`
	Stamped
}

// FilmActorKey sorts by film, and then by actor.
type FilmActorKey struct {
	FilmID  int `kv:"ref=film,ondelete=cascade" json:"film_id"`
	ActorID int `kv:"ref=actor,ondelete=cascade" json:"actor_id"`
}

// FilmCategory links a film and a category. A film has at most one.
type FilmCategory struct {
	_               struct{} `kv:"entity=film_category"`
	FilmCategoryKey `kv:"key"`
	Category        *Category `kv:"join=CategoryID" json:"-"`
	Stamped
}

// FilmCategoryKey sorts by film, and then by category.
type FilmCategoryKey struct {
	FilmID     int `kv:"ref=film,ondelete=cascade,unique" json:"film_id"`
	CategoryID int `kv:"ref=category,ondelete=cascade" json:"category_id"`
}

// Inventory is one copy of a film.
type Inventory struct {
	_       struct{} `kv:"entity=inventory"`
	ID      int      `kv:"key" json:"inventory_id"`
	StoreID int      `kv:"ref=store,ondelete=restrict" json:"store_id"`
	FilmID  int      `kv:"ref=film,ondelete=restrict" json:"film_id"`
	Film    *Film    `kv:"join=FilmID" json:"-"`
	Stamped
}

// Rental is one loan of a copy.
type Rental struct {
	_           struct{}   `kv:"entity=rental,index=CustomerID+Rented"`
	ID          int        `kv:"key" json:"rental_id"`
	Rented      time.Time  `kv:"index" json:"rental_date"`
	Returned    *time.Time `kv:"index" json:"return_date"`
	CustomerID  int        `kv:"ref=customer,ondelete=restrict" json:"customer_id"`
	StaffID     int        `kv:"ref=staff,ondelete=restrict" json:"staff_id"`
	InventoryID int        `kv:"ref=inventory,ondelete=restrict" json:"inventory_id"`
	Inventory   *Inventory `kv:"join=InventoryID" json:"-"`
	Stamped
}

// Payment is money that a customer paid, usually for a rental.
type Payment struct {
	_          struct{}  `kv:"entity=payment"`
	ID         int       `kv:"key" json:"payment_id"`
	Cents      int       `json:"amount_cents"`
	Paid       time.Time `json:"payment_date"`
	CustomerID int       `kv:"ref=customer,ondelete=restrict" json:"customer_id"`
	StaffID    int       `kv:"ref=staff,ondelete=restrict" json:"staff_id"`
	RentalID   *int      `kv:"ref=rental,ondelete=unlink" json:"rental_id"`
	Rental     *Rental   `kv:"join=RentalID" json:"-"`
}
