package annotate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

// responsesOf makes a response of each text, all long ago.
func responsesOf(markdown ...string) Responses {
	var history []opencode.Utterance
	for i, text := range markdown {
		history = append(history, opencode.Utterance{ID: fmt.Sprint("msg_", i+1), Text: text, Created: time.Unix(int64(i), 0)})
	}
	return ResponsesIn(history)
}

func TestFlattenShowsWhatAReaderSees(t *testing.T) {
	for markdown, want := range map[string]string{
		"# Title\nSome **bold**, *slanted* and ~~gone~~ text.":   "Title\n\nSome bold, slanted and gone text.",
		"[the docs](http://x.test) ![a cat](c.png) <http://y.z>": "the docs a cat http://y.z",
		"Steps:\n- one\n  1. inner\n* two\n\nDone":               "Steps:\n\n• one\n  • inner\n\n• two\n\nDone",
		"1. one\n2. two":                                        "• one\n• two",
		"- [x] done\n- [ ] open":                                "• ☑ done\n• ☐ open",
		"Use `a **b** &amp; \\*` here":                          "Use a **b** &amp; \\* here",
		"```go\n- x := *p\n\n\t# [a](b)\n```\nAfter":            "- x := *p\n\n\t# [a](b)\n\nAfter",
		"```\nnever closed *x*":                                 "never closed *x*",
		"> quoted\n> twice\n\n---\nend":                         "quoted\ntwice\n\nend",
		"| a | b |\n|---|---|\n| 1 | **2** |":                   "a | b\n1 | 2",
		"snake_case_name, 2 * 3, \\*star\\* &lt; List<T>":       "snake_case_name, 2 * 3, *star* < List<T>",
		"one\r\ntwo\r\n\r\nthree":                               "one\ntwo\n\nthree",
		"red \x1b[31mtext\x1b]0;title\a and &#27;&#91;0mentity": "red text and entity",
	} {
		if got := flatten(markdown).Text; got != want {
			t.Errorf("%q\n got %q\nwant %q", markdown, got, want)
		}
	}
}

func TestFlattenMarksWhatStandsOut(t *testing.T) {
	r := flatten("# A **b** c\n\n- **d** `e`")
	texts := func(ranges []Range) (texts []string) {
		for _, span := range ranges {
			texts = append(texts, r.Text[span.Start:span.End])
		}
		return texts
	}
	if strong, code := texts(r.Strong), texts(r.Code); !slices.Equal(strong, []string{"A b c", "d"}) || !slices.Equal(code, []string{"e"}) {
		t.Errorf("strong is %q, code is %q", strong, code)
	}
}

var samples = responsesOf(
	"We **retry three times**, then give up. It's the [default policy](http://x.test/p).\n\n- first item\n- second item\n\n"+
		"Set x - 1 in `go.mod`. He said \"hi there\" to me. Use \"fast\" mode.",
	"Concatenate the cat. A café in der Straße — naïve. Set x + 1. Then give up.\n\n"+
		"这个函数会重试三次，然后放弃。\n\n```go\nif *p == nil {\n\treturn\n}\n```",
)

func TestFindForgivesHowASpanWasCopied(t *testing.T) {
	for quotation, want := range map[string]string{
		"retry three times":                     "1 retry three times",
		"RETRY Three\r\n  times":                "1 retry three times",
		"We **retry three":                      "1 We retry three",
		"etry three ti":                         "1 retry three times",
		"it’s\u00a0the\u200b":                   "1 It's the",
		"s the default":                         "1 It's the default",
		"the [default policy](http://x.test/p)": "1 the default policy",
		"policy](http://x.test/p).":             "1 policy.",
		"- first item\n- second":                "1 first item • second",
		"1. first item 2. second":               "1 first item • second",
		"first item second item":                "1 first item • second item",
		"said “hi there” to":                    `1 said "hi there" to`,
		"said 'hi there' to":                    `1 said "hi there" to`,
		"in `go":                                "1 in go.mod",
		"x - 1":                                 "1 x - 1",
		"give up":                               "2 give up",
		"cat":                                   "2 cat",
		"CAFE\u0301 IN DER STRASSE - nai\u0308": "2 café in der Straße — naïve",
		"重试\n三次,然后":                             "2 重试三次，然后",
		"```go\nif *p == nil { return }\n```":   "2 if *p == nil { return }",
		"retry four times":                      "",
		"** `":                                  "",
	} {
		got := ""
		if at, found := samples.find(quotation); found {
			got = fmt.Sprint(at.response, " ", samples.Annotate(at.response, at.span, "").Span)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", quotation, got, want)
		}
	}
}

func TestCodeIsQuotedAsItStands(t *testing.T) {
	responses := responsesOf("To init p, put `*p = a || b` in `__init__`, under `~/.config`. A cache is a `Cache`.")
	for _, quotation := range []string{"__init__", "*p", "||", "a ||", "~/.config", "Cache"} {
		at, found := responses.find(" " + quotation)
		if got := responses[0].Shown().Text[at.span.Start:at.span.End]; !found || got != quotation {
			t.Errorf("%q: got %q", quotation, got)
		}
	}
}

func TestNearestIsThePassageThatWasMeant(t *testing.T) {
	for quotation, want := range map[string]string{"retry four times": "retry three times", "concatinate a cat": "Concatenate the cat", "重试四次": "重试三次"} {
		near, found := samples.nearest(quotation)
		if !found || !strings.Contains(samples[near.response-1].Shown().Text[near.span.Start:near.span.End], want) {
			t.Errorf("%q: got %v, want a passage with %q", quotation, near, want)
		}
	}
	if near, found := samples.nearest("zzzqqq"); found {
		t.Errorf("nonsense is near %v", near)
	}
}

func TestPairsAreToldApart(t *testing.T) {
	// A span that no response has is followed by "?".
	for text, want := range map[string]string{
		`"the cat" why`:   `the cat: why`,
		`“the cat”: why`:  `the cat: why`,
		`„the cat“ — why`: `the cat: why`,
		`「重试三次」太多了。「放弃」不要`:                                     `重试三次: 太多了。 / 放弃: 不要`,
		`"the cat" why "give up" never`:                        `the cat: why / give up: never`,
		"\"the cat\" why\r\nreally\r\n\r\n\"give up\" never":   "the cat: why\nreally / give up: never",
		"- \"the cat\" why\n- \"a dog\" what":                  `the cat: why / a dog?: what`,
		"\"the cat\" why\n/annotate \"give up\" never":         `the cat: why / give up: never`,
		`"the cat" call it "Tom" instead`:                      `the cat: call it "Tom" instead`,
		`"the cat" same as "give up".`:                         `the cat: same as "give up".`,
		`"the cat" "give up" is better`:                        `the cat: "give up" is better`,
		`"the cat" call f("give up") on a 5" disk`:             `the cat: call f("give up") on a 5" disk`,
		`"the cat" Why? "a dog" what`:                          `the cat: Why? / a dog?: what`,
		`"said "hi there" to me" rude "fast" no`:               `said "hi there" to me: rude / fast: no`,
		`"said \"hi there\" to" rude`:                          `said \"hi there\" to: rude`,
		`""fast" mode" slow`:                                   `"fast" mode: slow`,
		`"said "hi there" to you" rude`:                        `said "hi there" to you?: rude`,
		`"the cat" call it "con" instead`:                      `the cat: call it "con" instead`,
		`"the cat" why "etry three" no`:                        `the cat: why / etry three: no`,
		"\"the cat\" try `echo \"give up\" twice` \"fast\" no": "the cat: try `echo \"give up\" twice` / fast: no",
		"\"the cat\" so:\n```\n\"key\": 1\n```\n\"fast\" no":   "the cat: so:\n```\n\"key\": 1\n``` / fast: no",
		"\"the cat\" don`t\n\"fast\" isn`t":                    "the cat: don`t / fast: isn`t",
		`"the cat"`:                                            `the cat: `,
	} {
		parser, err := newPairParser(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		var got []string
		for _, p := range parser.pairs(samples) {
			got = append(got, p.quotation+map[bool]string{false: "?"}[p.found]+": "+p.comment)
		}
		if got := strings.Join(got, " / "); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

// FuzzCommand shows that any stretch of any response can be quoted, and that no
// command makes a span that is not there.
func FuzzCommand(f *testing.F) {
	f.Add(samples[0].Shown().Text, `"said "hi there" to" x "etry" y`, uint(3), uint(20))
	f.Add("- é\u0301 ﬁn… 中文 👩‍💻\n\n```\n\t*\n```", `"´" x “中” y`, uint(1), uint(9))
	f.Fuzz(func(t *testing.T, markdown, command string, from, length uint) {
		responses := responsesOf(markdown)
		text := []rune(responses[0].Shown().Text)
		text = text[from%uint(len(text)+1):]
		if quotation := string(text[:length%uint(len(text)+1)]); fold(quotation).key != "" {
			if _, found := responses.find(quotation); !found {
				t.Errorf("%q was not found in %q", quotation, responses[0].Shown().Text)
			}
		}
		if parser, err := newPairParser(command); err == nil {
			for _, p := range parser.pairs(responses) {
				if !p.found {
					notFound(responses, p.quotation)
				} else if responses.Annotate(1, p.place.span, "").Span == "" {
					t.Errorf("%q gives an empty span", p.quotation)
				}
			}
		}
	})
}

// BenchmarkMiss is the dearest command: every response is searched, twice.
func BenchmarkMiss(b *testing.B) {
	markdown := slices.Repeat([]string{strings.Repeat("We **retry** three times, then `give` up.\n\n", 50)}, 500)
	b.SetBytes(int64(len(markdown) * len(markdown[0])))
	for b.Loop() {
		responses := responsesOf(markdown...)
		responses.find("retry four times")
		responses.nearest("retry four times")
	}
}
