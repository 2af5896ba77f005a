package review

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// randomPatches returns files whose changed lines are all different, and those lines.
func randomPatches(random *rand.Rand, files, mostLines int) (patches []change.Patch, lines []string) {
	for file := range files {
		name := fmt.Sprintf("%d/%d.go", random.IntN(1+files/10), file)
		var text strings.Builder
		fmt.Fprintf(&text, "diff --git a/%s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n", name)
		for n := range 1 + random.IntN(mostLines) {
			if n == 0 || random.IntN(200) == 0 {
				fmt.Fprintf(&text, "@@ -%d,0 +%[1]d,0 @@\n", n+1)
			}
			width := random.IntN(100)
			if random.IntN(3000) == 0 {
				width = 40_000
			}
			lines = append(lines, fmt.Sprintf("+%s:%d:%s\n", name, n+1, strings.Repeat("x", width)))
			text.WriteString(lines[len(lines)-1])
		}
		patches = append(patches, change.Patch{Path: name, Text: text.String()})
	}
	return patches, lines
}

func TestEachLineIsInARequestThatFitsOrIsUnread(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		patches, lines := randomPatches(random, 1+random.IntN(40), 1+random.IntN(600))
		limits := opencode.Limits{Context: 16_000 << random.IntN(6), Output: 1024 << random.IntN(7)}
		r := &reviewer{change: change.Change{Diff: part{patches: patches}.diff()}, options: Options{MaxParts: 1 + random.IntN(12)}}
		r.plan(limits)

		seen := map[string]int{}
		for _, p := range r.waiting {
			prompt := r.promptOf(p)
			if tokens := len(prompt)/bytesPerToken + overhead; tokens+min(limits.Output, limits.Context/2) > limits.Context {
				t.Fatalf("seed %d: %d tokens do not fit %+v", seed, tokens, limits)
			}
			number := 0
			for line := range strings.Lines(p.diff()) {
				seen[line]++
				if starts := hunkHeader.FindStringSubmatch(line); starts != nil {
					number, _ = strconv.Atoi(starts[2])
				} else if fields := strings.Split(line, ":"); len(fields) == 3 {
					if fields[1] != strconv.Itoa(number) {
						t.Fatalf("seed %d: %.40s is shown as line %d", seed, line, number)
					}
					number++
				}
			}
		}
		unread := map[string]int{}
		for _, omitted := range r.omitted {
			unread[omitted.Path] += omitted.Bytes
		}
		for _, line := range lines {
			name, _, _ := strings.Cut(line[1:], ":")
			if seen[line] == 0 {
				unread[name] -= len(line)
			}
			if seen[line] > 1 || unread[name] < 0 || len(r.waiting) > r.options.MaxParts {
				t.Fatalf("seed %d: %.40s is in %d of %d parts, and is not reported", seed, line, seen[line], len(r.waiting))
			}
		}
	}
}

func TestAFileStaysWithItsTest(t *testing.T) {
	var patches []change.Patch
	for _, name := range []string{"b_test.go", "a.go", "b.go", "sub/b.go"} {
		patches = append(patches, change.Patch{Path: name, Text: name + strings.Repeat(" ", 40)})
	}
	parts, _ := plan(patches, 100, MostParts)
	if got := strings.Fields(parts[1].diff()); !slices.Equal(got, []string{"b_test.go", "b.go"}) {
		t.Errorf("the second part has %q", got)
	}
}

// BenchmarkPlan is to grow no faster than the number of files.
func BenchmarkPlan(b *testing.B) {
	for _, files := range []int{100, 1000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			patches, _ := randomPatches(rand.New(rand.NewPCG(1, 0)), files, 20)
			b.ReportAllocs()
			for b.Loop() {
				plan(patches, largestPart, MostParts)
			}
		})
	}
}
