package fakecli

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	childArgument = "stubborn-child"
	// longestHang keeps a failed test from leaving a process for good.
	longestHang = 10 * time.Minute
)

// Main runs the fake as this process, and returns its exit status.
func Main() int {
	args := os.Args[1:]
	if slices.Equal(args, []string{childArgument}) {
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		os.Stdin.Close() // tells spawnChild that we are stubborn now
		hang()
	}
	fake := Fake{Path: invokedAs()}
	config := fake.config()
	dir, err := os.Getwd()
	check(err)
	a := &agent{
		fake:        fake,
		config:      config,
		sessions:    map[string]session{},
		turns:       map[*call]bool{},
		permissions: map[string]chan Message{},
	}
	a.watchSIGTERM()
	a.record(event{Args: args, Dir: dir, Env: os.Environ()})

	switch {
	case slices.Equal(args, []string{"--version"}):
		if a.newCall(Message{}).run(a.faultsAt(AtVersion)) {
			a.printVersion()
		}
		return 0
	case len(args) == 0 || args[0] != "acp", len(args) > 1 && config.isV2():
		fmt.Println("USAGE\n  opencode acp")
		fmt.Fprintf(os.Stderr, "Unrecognized arguments: %s\n", strings.Join(args, " "))
		return 1
	default:
		a.newCall(Message{}).run(a.faultsAt(AtStart))
		serveAPI(args)
		return a.serve()
	}
}

// events are on their way to the stream.
var events = make(chan []byte, 1024)

// serveAPI answers on V1's port, with a stream of events, empty lists, and one agent that may do anything.
func serveAPI(args []string) {
	port := slices.Index(args, "--port")
	if port < 0 {
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+args[port+1])
	if err != nil {
		return // The adapter does without.
	}
	//nolint:errcheck // It serves until we exit.
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/global/event":
			fmt.Fprint(w, `data: {"payload":{"type":"server.connected"}}`+"\n\n")
			for {
				if len(events) == 0 {
					_ = http.NewResponseController(w).Flush()
				}
				select {
				case event := <-events:
					_, _ = w.Write(event) // The request's end shows below.
				case <-r.Context().Done():
					return
				}
			}
		case "/global/health", "/session/status", "/permission":
			fmt.Fprint(w, "null")
		case "/agent":
			fmt.Fprint(w, `[{"name":"build","permission":[{"permission":"*","pattern":"*","action":"allow"}]}]`)
		default:
			http.NotFound(w, r)
		}
	}))
}

// invokedAs prefers the name we were started by, so that each symbolic link to
// one binary is a fake of its own.
func invokedAs() string {
	if filepath.IsAbs(os.Args[0]) {
		return os.Args[0]
	}
	path, err := os.Executable()
	check(err)
	return path
}

func (a *agent) printVersion() {
	if a.config.isV2() {
		fmt.Print("opencode v")
	}
	fmt.Println(a.config.version())
}

func (a *agent) watchSIGTERM() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	go func() {
		for range signals {
			a.record(event{Stops: []string{StopSIGTERM}})
			switch {
			case a.ignoresStop.Load():
			case a.config.isV2():
				os.Exit(130)
			default:
				die(syscall.SIGTERM)
			}
		}
	}()
}

func (a *agent) faultsAt(moment string) []Step {
	var steps []Step
	for i, fault := range a.config.Faults {
		if fault.At == moment && (fault.Times == 0 || a.claimOccasion(i, fault.Times)) {
			steps = append(steps, fault.Do...)
		}
	}
	return steps
}

// claimOccasion counts with folders, which only one of several racing launches
// can create.
func (a *agent) claimOccasion(fault, times int) bool {
	dir := filepath.Join(a.fake.file("occasions"), strconv.Itoa(fault))
	check(os.MkdirAll(dir, 0o700))
	for n := range times {
		if os.Mkdir(filepath.Join(dir, strconv.Itoa(n)), 0o700) == nil {
			return true
		}
	}
	return false
}

func (a *agent) spawnChild(attr *syscall.SysProcAttr) {
	ready, childsEnd, err := os.Pipe()
	check(err)
	defer ready.Close()
	child := exec.Command(a.fake.Path, childArgument)
	child.Stdin = childsEnd
	child.Stdout = os.Stdout
	child.Stderr = os.Stderr
	child.SysProcAttr = attr
	check(child.Start())
	childsEnd.Close()
	_, _ = ready.Read(make([]byte, 1)) // EOF is the message
	a.record(event{Children: []int{child.Process.Pid}})
}

func hang() {
	time.Sleep(longestHang)
	os.Exit(1)
}

// check is for the fake's own troubles, which no test should mistake for a fault.
func check(err error) {
	if err != nil {
		panic("fakecli: " + err.Error())
	}
}
