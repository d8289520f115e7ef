package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/vold"
)

func TestServeReportsItsStore(t *testing.T) {
	inEmptyFolder(t)
	whileServing(t, nil, func(url string) {
		if err := (&vold.Client{URL: url}).Put(t.Context(), announced); err != nil {
			t.Fatal(err)
		}
		reply, err := http.Get(url + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		page, err := io.ReadAll(reply.Body)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{
			`db_client_operation_duration_seconds_count{db_collection_name="vold",db_operation_name="put",db_system_name="bolt"} 1`,
			`vold_request_duration_seconds_count{code="200",method="PUT"} 1`,
			"vold_keys 1",
			"vold_store_up 1",
		} {
			if !strings.Contains(string(page), "\n"+line+"\n") {
				t.Errorf("the metrics lack %s:\n%s", line, page)
			}
		}
	})
}
