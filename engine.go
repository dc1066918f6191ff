package caucus

import (
	"context"
	"fmt"

	"github.com/caucus/caucus/internal/hosted"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/tenure"
)

// Engine keeps the lease on a server that is already running. Get one from
// [github.com/caucus/caucus/etcd.New] or [github.com/caucus/caucus/kube.New].
// Several nodes may share one. With an engine, [Start] fails if the server cannot be used.
type Engine interface{ hosted.Engine }

func openEngine(ctx context.Context, engine Engine, setup tenure.Setup) (tenure.Keeper, error) {
	if err := mesh.CheckName(setup.Cluster); err != nil {
		return nil, configError{fmt.Errorf("the cluster's %w", err)}
	}
	return hosted.Open(ctx, engine, setup)
}
