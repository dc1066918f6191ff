package job

import "github.com/caucus/caucus/internal/job/guard"

func forwardSignals(*guard.Guard) {}
