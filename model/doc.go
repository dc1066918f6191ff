// Package model holds the protocols' models for spin, and the test that checks them. See README.md.
package model
