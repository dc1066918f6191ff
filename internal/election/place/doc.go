// Package place ranks the candidates for a lead, and says when a move is worth it. Every engine,
// steer and plan use it. It does no I/O, and knows nothing of where its round trips come from.
package place
