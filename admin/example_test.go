package admin_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
)

func ExampleHandler() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	token := rand.Text() // a program takes it from its secrets
	handler, err := admin.Handler(db, admin.Config{Token: token})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/admin/", handler)

	status := func(path, token string) int {
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, request)
		return answer.Code
	}
	fmt.Println("the page, which holds no data:", status("/admin/", ""))
	fmt.Println("data without the token:", status("/admin/api/schema", ""))
	fmt.Println("data with it:", status("/admin/api/schema", token))

	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// the page, which holds no data: 200
	// data without the token: 401
	// data with it: 200
}
