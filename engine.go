package caucus

import (
	"context"

	"github.com/caucus/caucus/internal/tenure"
)

// Engine keeps the lease on a server.
type Engine interface {
	Open(context.Context, tenure.Setup) (tenure.Keeper, error)
}

func openEngine(ctx context.Context, engine Engine, setup tenure.Setup) (tenure.Keeper, error) {
	return engine.Open(ctx, setup)
}
