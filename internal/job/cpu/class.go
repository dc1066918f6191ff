package cpu

// Class is how commands are scheduled. The guard is told it, since what the guard inherits is its caller's.
type Class struct {
	Nice  int
	Limit Limit
	// Allowed is every processor that caucus was given, and Commands those that it leaves to commands.
	// Only [Reserve] sets them: Allowed under a limit, and Commands if it keeps a processor.
	Allowed, Commands []int
}
