package cli

import (
	"log/slog"
	"net/http"
	"testing"

	"github.com/caucus/caucus"
)

func TestOnLoopbackOnlyChecksAnswerToAnyHostName(t *testing.T) {
	flags := httpFlags{address: ":0"}
	if err := flags.listen(); err != nil {
		t.Fatal(err)
	}
	defer flags.close()
	node, err := caucus.Start(t.Context(), caucus.Config{Solo: true})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	flags.serve(node, slog.New(slog.DiscardHandler))

	for _, test := range []struct {
		host, path string
		want       int
	}{
		{"localhost", "status", http.StatusOK},
		{"shop.example", "status", http.StatusForbidden},
		{"shop.example", "healthz", http.StatusOK},
		{"shop.example", "leader", http.StatusServiceUnavailable},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, flags.server.URL()+test.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Host = test.host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != test.want {
			t.Errorf("%+v: got %d", test, response.StatusCode)
		}
	}
}
