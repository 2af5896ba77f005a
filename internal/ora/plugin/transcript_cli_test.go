package plugin_test

import (
	"bufio"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

const greeting = `{"protocolVersion":1,"agentCapabilities":{"sessionCapabilities":{"resume":{},"delete":{}}}}`

// scriptedCLI is an OpenCode of a transcript. By itself it only answers initialize.
type scriptedCLI struct {
	player *player
	name   string
	start  string // "", "stalls", or "exits" and so on

	stdin          *listener
	stdout, stderr *io.PipeReader
	output         chan string // lines on their way to stdout
	lastWords      string

	ending sync.Once
	exit   proctree.Exit
	ended  chan struct{}
}

func newScriptedCLI(p *player) *scriptedCLI {
	c := &scriptedCLI{player: p, output: make(chan string, 100), ended: make(chan struct{})}
	c.stdin = newListener(c.read)
	var stdout, stderr *io.PipeWriter
	c.stdout, stdout = io.Pipe()
	c.stderr, stderr = io.Pipe()
	go func() {
		for line := range c.output {
			_, _ = io.WriteString(stdout, line+"\n")
			if len(line) > 1<<20 { // Only so can a transcript show that we have stopped reading.
				p.hear(c.name, " has written it")
			}
		}
		stdout.Close()
		_, _ = io.WriteString(stderr, c.lastWords)
		stderr.Close()
	}()
	return c
}

func (c *scriptedCLI) read(stdin io.Reader) {
	for lines := bufio.NewReader(stdin); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		switch m, _ := acp.Parse([]byte(line)); {
		case m.Method() != acp.MethodInitialize:
			c.player.hear(c.name, "< "+strings.TrimSpace(line))
		case c.start == "":
			c.do(true, `{"id":`+string(m.ID())+`,"result":`+greeting+`}`)
		case c.start != "stalls":
			c.do(false, c.start)
		}
	}
}

func (c *scriptedCLI) do(isMessage bool, line string) {
	switch words := strings.SplitN(line+" ", " ", 3); {
	case isMessage && c.hasEnded():
		c.player.hear(c.name, " cannot say that: it has ended")
	case isMessage:
		c.output <- withVersion(line)
	case words[0] == "exits":
		code, _ := strconv.Atoi(words[1])
		c.end(proctree.Exit{Code: code}, words[2])
	default:
		c.stdin.setReading(line == "reads")
	}
}

func (c *scriptedCLI) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *scriptedCLI) end(exit proctree.Exit, lastWords string) (first bool) {
	c.ending.Do(func() {
		first, c.exit, c.lastWords = true, exit, lastWords
		c.stdin.Close()
		close(c.output)
		close(c.ended)
	})
	return first
}

func (c *scriptedCLI) Stdin() io.WriteCloser { return c.stdin }
func (c *scriptedCLI) Stdout() io.Reader     { return c.stdout }
func (c *scriptedCLI) Stderr() io.Reader     { return c.stderr }

func (c *scriptedCLI) Stop(time.Duration) {
	if c.end(proctree.Exit{}, "") {
		c.player.hear(c.name, " is stopped")
	}
}

func (c *scriptedCLI) Wait() proctree.Exit {
	<-c.ended
	return c.exit
}

// ServeGate opens no port, since waiting on one would keep the fake clock from moving.
func (*player) ServeGate(http.Handler) (address string, stop func(), err error) {
	return "127.0.0.1:1", func() {}, nil
}
