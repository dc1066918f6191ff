// Package near measures how far a node is from the addresses that its leader should be close to.
package near
