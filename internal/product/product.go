// Package product names this program.
package product

// Name is the name of the executable.
const Name = "ora-opencode"

// Version is the release. A test holds it equal to the one in orax.toml.
const Version = "1.2.0"
