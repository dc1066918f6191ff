package etcd_test

import (
	"context"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/etcd"
)

func ExampleNew() {
	client, err := clientv3.NewFromURL("http://etcd.example:2379")
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	ctx := context.Background()
	node, err := caucus.Start(ctx, caucus.Config{Name: "a", Cluster: "billing", Engine: etcd.New(client)})
	if err != nil {
		log.Print(err)
		return
	}
	defer node.Close()

	log.Print(node.Lead(ctx, func(ctx context.Context, term *caucus.Term) error {
		log.Print("leading with token ", term.Token())
		<-ctx.Done()
		return nil
	}))
}
