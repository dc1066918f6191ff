package web_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/web"
)

func ExampleHandler() {
	node, err := caucus.Start(context.Background(), caucus.Config{Solo: true})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	mux := http.NewServeMux()
	mux.Handle("/caucus/", http.StripPrefix("/caucus", web.Handler(node)))

	// The node is no candidate until Lead is called, so it is healthy and does not lead.
	for _, path := range []string{"/caucus/healthz", "/caucus/leader"} {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Print(answer.Code, " ", answer.Body)
	}
	// Output:
	// 200 ok
	// 503 {"leader":null,"token":null,"valid_for_ms":0}
}
