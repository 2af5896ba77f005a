// Command opencode is the fake CLI as a program of its own, for the benchmark.
package main

import (
	"os"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
)

func main() { os.Exit(fakecli.Main()) }
