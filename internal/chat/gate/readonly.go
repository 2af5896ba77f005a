package gate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file knows the commands that only read. It errs on the side of asking.

// harmless are the programs that write nothing and run nothing, whatever their arguments.
var harmless = strings.Fields(`basename cat cd cmp comm cut df diff dirname du echo egrep false fgrep fold grep head
	id jq ls md5sum nl od paste pwd readlink realpath rev seq sha1sum sha256sum sleep stat strings tac tail tr true
	type uname wc which whoami`)

// careful are those that only read unless they are told otherwise. Each gets its arguments, or of a glob what is
// known of it.
var careful = map[string]func(args []string) bool{
	"[":      without("v"),
	"test":   without("v"),
	"file":   without("C", "compile"),
	"rg":     without("", "pre", "hostname-bin"),
	"sort":   without("o", "output", "compress-program"),
	"tree":   without("oR"),
	"uniq":   func(args []string) bool { return len(operands(args)) == 0 }, // A second operand would be written.
	"printf": func(args []string) bool { return len(args) > 0 && plainFormat.MatchString(args[0]) },
	"find":   func(args []string) bool { return !slices.ContainsFunc(args, findActions.MatchString) },
	"sed":    sedOnlyReads,
	"git":    gitOnlyReads,
	"xargs":  xargsOnlyReads,
}

const (
	sedText    = `[^/\\\[]*/`
	sedAddress = `(\d+|\$|/` + sedText + `)`
)

var (
	plainFormat    = regexp.MustCompile(`^([^%*-]|%s)([^%*]|%s)*$`)
	plainSedScript = regexp.MustCompile(fmt.Sprintf(`^(%s(,%[1]s)?[pdq]|s/%s%[2]sg?)$`, sedAddress, sedText))
	findActions    = regexp.MustCompile(`^-(delete|exec|ok|fprint|fls)`)
	plainXargsFlag = regexp.MustCompile(`^-([0r]+|[nL]\d+)$`)
	// ambiguous matches what shells, and our parser, do not all read alike.
	ambiguous       = regexp.MustCompile("(?s)[\x00-\x08\x0b-\x1f]|\\\\\n|`.*\\\\|<<")
	plainParameter  = regexp.MustCompile(`^\$(\w+|\{\w+\}|\?)$`)
	harmlessSetting = regexp.MustCompile(`^(LC_[A-Z]+|LANG|TZ|NO_COLOR)$`)
)

// OnlyReads reports whether every part of a command for a POSIX shell is known to change no file.
func OnlyReads(command string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || ambiguous.MatchString(command) {
		return false
	}
	onlyReads := true
	syntax.Walk(file, func(node syntax.Node) bool {
		onlyReads = onlyReads && nodeOnlyReads(node)
		return onlyReads
	})
	return onlyReads
}

// nodeOnlyReads leaves out the nodes below. Whatever can set a variable is unknown, since that may be PATH.
func nodeOnlyReads(node syntax.Node) bool {
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.BinaryCmd, *syntax.Block, *syntax.Subshell, *syntax.IfClause, *syntax.CmdSubst,
		*syntax.Word, *syntax.Lit:
		return true
	case *syntax.SglQuoted:
		return !node.Dollar
	case *syntax.DblQuoted:
		return !node.Dollar
	case *syntax.Stmt:
		return !node.Background && !node.Coprocess
	case *syntax.ParamExp:
		var text strings.Builder
		return syntax.NewPrinter().Print(&text, node) == nil && plainParameter.MatchString(text.String())
	case *syntax.Assign:
		return node.Name != nil && harmlessSetting.MatchString(node.Name.Value) && node.Index == nil
	case *syntax.Redirect:
		return redirectOnlyReads(node)
	case *syntax.CallExpr:
		return len(node.Args) > 0 && callOnlyReads(node.Args)
	}
	return false
}

func redirectOnlyReads(r *syntax.Redirect) bool {
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		return false
	}
	switch target := r.Word.Lit(); r.Op {
	case syntax.RdrIn:
		return true
	case syntax.DplOut:
		return target == "1" || target == "2"
	case syntax.RdrOut, syntax.AppOut:
		return target == "/dev/null"
	default:
		return false
	}
}

func callOnlyReads(words []*syntax.Word) bool {
	name := words[0].Lit()
	if slices.Contains(harmless, name) {
		return true
	}
	var args []string
	for _, word := range words[1:] {
		arg, isKnown := textOf(word)
		if !isKnown {
			return false
		}
		args = append(args, arg)
	}
	return careful[name] != nil && careful[name](args)
}

// textOf returns what a word becomes, if that is known well enough to tell a flag from an operand.
// Of a glob it returns the start, and a star.
func textOf(word *syntax.Word) (text string, isKnown bool) {
	if slices.Contains([]string{`\(`, `\)`, `\!`}, word.Lit()) {
		return word.Lit()[1:], true
	}
	glob := -1
	for _, part := range word.Parts {
		piece, isQuoted, isKnown := textOfPart(part)
		if !isKnown {
			return "", false
		}
		if i := strings.IndexAny(piece, "*?[{"); i >= 0 && glob < 0 && !isQuoted {
			glob = len(text) + i
		}
		text += piece
	}
	if glob >= 0 { // It may become any name that begins so.
		return text[:glob] + "*", glob > 0 && text[0] != '-'
	}
	return text, true
}

func textOfPart(part syntax.WordPart) (text string, isQuoted, isKnown bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		return part.Value, false, !strings.Contains(part.Value, `\`)
	case *syntax.SglQuoted:
		return part.Value, true, true
	case *syntax.DblQuoted:
		text = (&syntax.Word{Parts: part.Parts}).Lit()
		return text, true, text != "" || part.Parts == nil
	}
	return "", false, false
}

// without accepts arguments that have none of the short flags, and none of the long ones, however abbreviated.
func without(short string, long ...string) func([]string) bool {
	return func(args []string) bool {
		return !slices.ContainsFunc(args, func(arg string) bool {
			if name, isLong := strings.CutPrefix(arg, "--"); isLong {
				name, _, _ = strings.Cut(name, "=")
				return name != "" &&
					slices.ContainsFunc(long, func(flag string) bool { return strings.HasPrefix(flag, name) })
			}
			return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, short)
		})
	}
}

func operands(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return len(arg) > 1 && arg[0] == '-' && arg != "--"
	})
}

func sedOnlyReads(args []string) bool {
	rest := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-n" || arg == "-E" })
	return len(rest) > 0 && len(operands(rest)) == len(rest) && plainSedScript.MatchString(rest[0])
}

// xargsOnlyReads cannot know the arguments that come in, so the program must be harmless with any.
func xargsOnlyReads(args []string) bool {
	for len(args) > 0 && plainXargsFlag.MatchString(args[0]) {
		args = args[1:]
	}
	return len(args) > 0 && slices.Contains(harmless, args[0])
}

var (
	gitReaders = strings.Fields(`blame cat-file check-ignore diff diff-tree for-each-ref grep log ls-files ls-tree
		merge-base rev-list rev-parse shortlog show show-ref status`)
	// gitListers change something unless they are given only these words.
	gitListers = map[string]*regexp.Regexp{
		"branch":   regexp.MustCompile(`^(|(-[arv]+|--(all|list|show-current))( -[arv]+)*)$`),
		"tag":      regexp.MustCompile(`^(|-l|--list)$`),
		"remote":   regexp.MustCompile(`^(|-v)$`),
		"stash":    regexp.MustCompile(`^list$`),
		"worktree": regexp.MustCompile(`^list$`),
		"config":   regexp.MustCompile(`^(-l|--list|--get [\w.]+)$`),
	}
)

// gitOnlyReads trusts the programs that the user's own git config names, such as a filter.
func gitOnlyReads(args []string) bool {
	if len(args) > 0 && args[0] == "--no-pager" {
		args = args[1:]
	}
	if len(args) > 1 && args[0] == "-C" && !strings.HasSuffix(args[1], "*") {
		args = args[2:]
	}
	if len(args) == 0 {
		return false
	}
	if words := gitListers[args[0]]; words != nil {
		return words.MatchString(strings.Join(args[1:], " "))
	}
	return slices.Contains(gitReaders, args[0]) && without("O", "output", "open-files-in-pager", "help")(args[1:])
}
