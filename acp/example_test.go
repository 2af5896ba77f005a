package acp_test

import (
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
)

func ExampleReader() {
	stdout := "migrating the database\n" + `loaded{"jsonrpc":"2.0","id":7,"result":{"n":1.0}}` + "\r\n"
	_ = acp.Reader{
		Limit:   1 << 20,
		Deliver: func(m acp.Message) { fmt.Printf("message: %s\n", m.Bytes()) },
		Refuse:  func(acp.Message) {},
		Junk:    func(text []byte) { fmt.Printf("junk: %s\n", text) },
	}.Read(strings.NewReader(stdout))
	// Output:
	// junk: migrating the database
	// junk: loaded
	// message: {"jsonrpc":"2.0","id":7,"result":{"n":1.0}}
}
