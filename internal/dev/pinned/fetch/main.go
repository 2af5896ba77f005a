// Fetch prints the path of a pinned tool, downloading it if need be.
//
//	go run ./internal/dev/pinned/fetch v1|v2|deno
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/ora-space/opencode-agent/internal/dev/pinned"
)

func main() {
	tools := map[string]pinned.Tool{"v1": pinned.V1, "v2": pinned.V2, "deno": pinned.Deno}
	tool, ok := tools[strings.Join(os.Args[1:], " ")]
	if !ok {
		fmt.Fprintln(os.Stderr, "usage: fetch v1|v2|deno")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	path, err := tool.Fetch(ctx, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(1)
	}
	fmt.Println(path)
}
