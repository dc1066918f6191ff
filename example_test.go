package caucus_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/caucus/caucus"
)

// Each replica runs this with its own name, and the same peers and secret.
func Example() {
	ctx := context.Background()
	node, err := caucus.Start(ctx, caucus.Config{
		Name:    os.Getenv("NODE"),
		Peers:   map[string]string{"a": "10.0.0.1:7420", "b": "10.0.0.2:7420", "c": "10.0.0.3:7420"},
		Secrets: []string{os.Getenv("SECRET")},
		DataDir: "state",
	})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	err = node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
		log.Println("leading with token", term.Token())
		<-ctx.Done() // it ends before the lease does
		return ctx.Err()
	})
	log.Println(err)
}

func ExampleNode_Lead() {
	ctx := context.Background()
	node, err := caucus.Start(ctx, caucus.Config{Solo: true})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	// A store fences by refusing any token below the highest that it has seen.
	var highest uint64
	write := func(token uint64) bool {
		highest = max(highest, token)
		return token == highest
	}
	var tokens []uint64
	for range 2 {
		err = node.Lead(ctx, func(_ context.Context, term *caucus.Term) error {
			tokens = append(tokens, term.Token())
			fmt.Println("the leader's write is accepted:", write(term.Token()))
			return nil
		})
	}
	fmt.Println("a late write from the first term is accepted:", write(tokens[0]), err)
	// Output:
	// the leader's write is accepted: true
	// the leader's write is accepted: true
	// a late write from the first term is accepted: false <nil>
}

func ExampleNode_Watch() {
	ctx := context.Background()
	node, err := caucus.Start(ctx, caucus.Config{Name: "a", Solo: true})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	changes := node.Watch(ctx)

	go func() {
		_ = node.Lead(ctx, func(ctx context.Context, _ *caucus.Term) error { <-ctx.Done(); return nil })
	}()
	for change := range changes {
		if change.Leader != "" {
			fmt.Println(change.Leader, change.Cause)
			break
		}
	}
	// Output: a elected
}
