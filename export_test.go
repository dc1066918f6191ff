package caucus

import (
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/embedded"
)

// OnFakeTime returns the config with a clock and a disk that work inside a synctest bubble.
func OnFakeTime(config Config, source clock.Source, disk embedded.Disk) Config {
	config.clock, config.disk = source, disk
	return config
}
