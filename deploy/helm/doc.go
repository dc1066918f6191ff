// Package helm holds the Helm chart for a cluster's members, and its tests.
package helm
