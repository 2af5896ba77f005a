package run_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/event"
)

// A cable is a Spawner that moves V1 to another port, and forwards the one that
// the adapter knows.
type cable struct {
	t *testing.T

	mu          sync.Mutex
	cut         bool
	connections []net.Conn
	requests    chan string // their beginnings, since it was last cut
}

func (c *cable) Spawn(command proctree.Command) (proctree.Process, error) {
	port := slices.Index(command.Args, "--port") + 1
	front, err := net.Listen("tcp", "127.0.0.1:"+command.Args[port])
	if err != nil {
		return nil, err
	}
	c.t.Cleanup(func() { front.Close() })
	back, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	back.Close()
	_, command.Args[port], _ = net.SplitHostPort(back.Addr().String())
	go func() {
		for near, err := front.Accept(); err == nil; near, err = front.Accept() {
			go c.forward(near, back.Addr().String())
		}
	}()
	return proctree.Local{}.Spawn(command)
}

func (c *cable) forward(near net.Conn, address string) {
	defer near.Close()
	c.mu.Lock()
	cut := c.cut
	c.connections = append(c.connections, near)
	c.mu.Unlock()
	if cut {
		return
	}
	request := bufio.NewReader(near)
	beginning, _ := request.Peek(len("GET /permission"))
	select {
	case c.requests <- string(beginning):
	default:
	}
	if far, err := net.Dial("tcp", address); err == nil {
		go func() {
			defer far.Close()
			_, _ = io.Copy(far, request)
		}()
		_, _ = io.Copy(near, far)
	}
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut = cut; cut {
		for _, connection := range c.connections {
			connection.Close()
		}
		for len(c.requests) > 0 {
			<-c.requests
		}
	}
}

func (c *cable) awaitRequest(ctx context.Context, beginning string) {
	for seen := ""; seen != beginning && ctx.Err() == nil; {
		select {
		case seen = <-c.requests:
		case <-ctx.Done():
		}
	}
}

func TestV1sStreamIsPickedUpWhereItWasLost(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, cli testenv.RealCLI) {
		d, line := newDesk(t, cli.Path), &cable{t: t, requests: make(chan string, 100)}
		d.spawner = line
		d.Configure(`{"permission":{"bash":"ask"}}`)

		child := []mockmodel.Step{mockmodel.Shell("echo child"), mockmodel.Text("Through")}

		// The start of both subagents goes unheard.
		line.setCut(true)
		go func() {
			_, _ = d.Model.Await(t.Context(), func(r mockmodel.Request) bool { return r.Prompt() == mockmodel.Script(child...) })
			line.setCut(false)
		}()
		var asked []string
		heardAgain := make(chan struct{})
		result, err := d.run(run.Request{
			Prompt: mockmodel.Script(mockmodel.Parallel(
				mockmodel.Subagent("general", "Ask", child...),
				mockmodel.Subagent("explore", "Show the stream", mockmodel.Hold("back"), mockmodel.Read("a.txt"), mockmodel.Hold("end")))),
			OnEvent: func(e event.Event) {
				if call, ok := e.(*event.Call); ok && call.First && call.Tool == "read" {
					close(heardAgain)
				}
			},
			// It is lost again while the request is open, which must not double that.
			Permit: func(ctx context.Context, p run.Permission) bool {
				asked = append(asked, p.Title)
				line.setCut(true)
				line.setCut(false)
				line.awaitRequest(ctx, "GET /permission")
				d.Model.Release("back")
				select {
				case <-heardAgain:
				case <-ctx.Done():
				}
				d.Model.Release("end")
				return true
			},
		})
		if err != nil || result.Text != "done" || !slices.Equal(asked, []string{"echo child"}) {
			t.Fatalf("got %+v, %v after the requests %q", result, err, asked)
		}
		var printed strings.Builder
		terminal := view.Terminal{Stdout: io.Discard, Stderr: io.Discard, Subagents: &printed}
		for _, e := range d.events {
			if _, says := e.(*event.Text); !says && e.Head().Agent.IsSubagent() && e.Head().Agent.Name == "General" {
				terminal.Show(e)
			}
		}
		if got := printed.String(); got != "General 1: -> bash echo child\n**** [GENERAL FINISHED] ****\n" {
			t.Errorf("the lines are\n%s", got)
		}
	})
}
