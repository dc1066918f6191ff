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

// A client has no disk and no fixed name, so replicas can come and go.
func ExampleConfig_client() {
	ctx := context.Background()
	node, err := caucus.Start(ctx, caucus.Config{
		Join:      []string{"caucus.internal:7420"},
		Secrets:   []string{os.Getenv("SECRET")},
		Advertise: "10.0.0.7:8080",
	})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	// It can find a leader without standing itself.
	log.Println("send billing requests to", node.Election("billing").Leader().Advertise)
}

func ExampleShards_Lead() {
	node, err := caucus.Start(context.Background(), caucus.Config{Solo: true})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	// A node that is alone is given every shard.
	owned := make(chan int, 3)
	go func() {
		_ = node.Shards("orders", 3).Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
			owned <- term.Shard()
			<-ctx.Done() // the shard is moving, or the lease is running out
			return nil
		})
	}()
	for range 3 {
		fmt.Println("working on shard", <-owned)
	}
	// Unordered output:
	// working on shard 0
	// working on shard 1
	// working on shard 2
}

func ExampleTerm_Checkpoint() {
	ctx := context.Background()
	node, err := caucus.Start(ctx, caucus.Config{Solo: true})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	for _, row := range []string{"row 100", "row 200"} {
		err = node.Election("export").Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
			cursor, err := term.LastCheckpoint(ctx)
			if err != nil {
				return err
			}
			fmt.Printf("resuming after %q\n", cursor)
			return term.Checkpoint(ctx, []byte(row))
		})
	}
	fmt.Println(err)
	// Output:
	// resuming after ""
	// resuming after "row 100"
	// <nil>
}
