package kube_test

import (
	"context"
	"log"

	"k8s.io/client-go/rest"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/kube"
)

// In a pod, this keeps the lease in the Lease default/billing.
func ExampleNew() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Print(err)
		return
	}

	ctx := context.Background()
	node, err := caucus.Start(ctx, caucus.Config{Name: "a", Cluster: "billing", Engine: kube.New(config, "default")})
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
