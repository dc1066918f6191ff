//go:build !linux

package child

import (
	"context"

	"github.com/caucus/caucus/internal/clock"
)

// nap returns at until, or earlier.
func nap(ctx context.Context, until clock.Time) { shortNap(ctx, until) }
