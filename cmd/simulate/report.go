package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
)

const indent = "    "

type report struct {
	style
	animated bool            // a running step shows, and is then overwritten
	below    strings.Builder // goes under the running step's line
	failed   bool
}

func newReport(tracing bool) *report {
	// The old Windows console shows escape codes as text; Windows Terminal does not.
	capable := term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb" &&
		(runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	return &report{style: style{coloured: capable && os.Getenv("NO_COLOR") == ""}, animated: capable && !tracing}
}

func (r *report) pending(name string) {
	if r.animated {
		fmt.Print(r.paint(dim, "… "+name), "\r")
	}
}

func (r *report) erasePending() {
	if r.animated {
		fmt.Print("\x1b[K")
	}
}

func (r *report) progress() io.Writer {
	r.erasePending()
	return os.Stderr
}

func (r *report) result(name string, took time.Duration, seen string, err error) {
	r.erasePending()
	mark := r.paint(green, "✓")
	if err != nil {
		mark = r.paint(red, "✗")
		seen = ""
		r.failed = true
	}
	line := fmt.Sprintf("%s %-19s %s  %s", mark, name,
		r.paint(dim, fmt.Sprintf("%7s", brief(took))), termtext.Clean(seen))
	fmt.Println(strings.TrimSpace(line))
	fmt.Print(r.below.String())
	r.below.Reset()
	if err != nil {
		r.indented(red, err.Error())
	}
}

func (r *report) indented(c colour, text string) {
	for line := range strings.Lines(text) {
		fmt.Println(indent + r.paint(c, strings.TrimSuffix(line, "\n")))
	}
}

func (r *report) note(text string) { fmt.Println(r.paint(dim, text)) }

func (r *report) echo(prompt string) { fmt.Printf("\n> %s\n", termtext.Clean(prompt)) }

func (r *report) menu(commands []sim.Command) {
	for _, c := range commands {
		description, _, _ := strings.Cut(c.Description, "\n")
		r.indented(plain, fmt.Sprintf("/%-28s %.70s", c.Name, description))
	}
}

// troubleIn shows the last lines of the plugin's log that may explain a failure.
func (r *report) troubleIn(logs []sim.Log) {
	var trouble []string
	for _, l := range logs {
		if l.Fault != nil || l.Level == "WARN" || l.Level == "ERROR" {
			trouble = append(trouble, fmt.Sprintf("%.300s", describe(l)))
		}
	}
	if len(trouble) > 0 {
		fmt.Println("\nFrom the plugin's log (--trace shows it all):")
		r.indented(dim, strings.Join(trouble[max(0, len(trouble)-10):], "\n"))
	}
}

func (r *report) verdict(passed bool, took time.Duration) {
	if passed {
		fmt.Printf("\n%s in %s.\n", r.paint(green, "Passed"), brief(took))
	} else {
		fmt.Printf("\n%s after %s.\n", r.paint(red, "Failed"), brief(took))
	}
}

func traceFrame(fromPlugin bool, payload []byte) {
	arrow := "→"
	if fromPlugin {
		arrow = "←"
	}
	trace(arrow, string(payload))
}

func traceLog(l sim.Log) { trace("·", describe(l)) }

func trace(mark, text string) {
	fmt.Fprintf(os.Stderr, "%s %s %s\n", time.Now().Format("15:04:05.000"), mark, termtext.Clean(text))
}

func describe(l sim.Log) string {
	words := []string{l.Level, l.Message}
	for _, details := range []map[string]any{l.Context, l.Error} {
		for _, key := range slices.Sorted(maps.Keys(details)) {
			words = append(words, fmt.Sprintf("%s=%v", key, details[key]))
		}
	}
	return strings.Join(words, " ")
}

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

type colour string

const (
	plain colour = ""
	dim   colour = "2"
	red   colour = "31"
	green colour = "32"
	cyan  colour = "36"
)

type style struct{ coloured bool }

// paint also keeps a model's or a plugin's text from driving the terminal.
func (s style) paint(c colour, text string) string {
	if !s.coloured || c == plain {
		return termtext.Clean(text)
	}
	return "\x1b[" + string(c) + "m" + termtext.Clean(text) + "\x1b[0m"
}
