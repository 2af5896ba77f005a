package lang

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// messagesInSource finds the first argument of each call of ours, and the message that each wording.Count makes.
func messagesInSource(t *testing.T) map[string]bool {
	messages := map[string]bool{}
	var text func(ast.Expr) (string, bool)
	text = func(e ast.Expr) (string, bool) {
		switch e := e.(type) {
		case *ast.BasicLit:
			value, err := strconv.Unquote(e.Value)
			return value, err == nil
		case *ast.BinaryExpr:
			left, okLeft := text(e.X)
			right, okRight := text(e.Y)
			return left + right, okLeft && okRight
		}
		return "", false
	}
	files := token.NewFileSet()
	err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || strings.Contains(filepath.ToSlash(path), "/dev/") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok {
				continue
			}
			name, message := types.ExprString(call.Fun), ""
			if !strings.Contains(name, ".") {
				name = file.Name.Name + "." + name
			}
			switch name {
			case "lang.Sprintf", "lang.Errorf", "lang.Mark":
				message, ok = text(call.Args[0])
			case "wording.Count":
				message, ok = text(call.Args[1])
				message = "%d " + message + "s"
			default:
				continue
			}
			messages[message] = true
			if !ok {
				t.Errorf("%s: the message is no literal, so it cannot be translated", files.Position(call.Pos()))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return messages
}

var verb = regexp.MustCompile(`%([-+# \d.]*)(?:\[(\d+)\])?([a-zA-Z%])`)

// arguments returns how a format prints each of its arguments.
func arguments(format string) map[int]string {
	found, next := map[int]string{}, 1
	for _, match := range verb.FindAllStringSubmatch(format, -1) {
		if index, err := strconv.Atoi(match[2]); err == nil {
			next = index
		}
		if match[3] != "%" {
			found[next] = match[1] + match[3]
			next++
		}
	}
	return found
}

func TestEveryMessageIsTranslatedWithTheSameArguments(t *testing.T) {
	messages := messagesInSource(t)
	for _, message := range slices.Sorted(maps.Keys(messages)) {
		switch translation := chinese()[message]; {
		case translation == nil || !translation.IsTranslated():
			t.Errorf("zh-CN.po lacks\nmsgid %q", message)
		case !maps.Equal(arguments(message), arguments(translation.Get())):
			t.Errorf("%q has other arguments than %q", translation.Get(), message)
		}
	}
	for message := range chinese() {
		if message != "" && !messages[message] {
			t.Errorf("zh-CN.po has a message that is no longer used: %q", message)
		}
	}
}

func TestAnErrorIsEnglishUntilItIsShown(t *testing.T) {
	Set(Chinese)
	defer Set(English)
	cause := Errorf("there is no such job")
	err := errors.Join(fmt.Errorf("theirs: %w", Errorf("saving the result: %v", cause)), fs.ErrExist)
	if got, want := err.Error(), "theirs: saving the result: there is no such job\nfile already exists"; got != want {
		t.Errorf("a log gets %q", got)
	}
	if got, want := Text(err), "theirs: 保存结果时出错：没有这个任务\nfile already exists"; got != want {
		t.Errorf("the user gets %q", got)
	}
}

func TestTheSettingAndTheLocale(t *testing.T) {
	for _, c := range []struct {
		setting, all, lang string
		want               Language
	}{
		{"auto", "", "zh_CN.UTF-8", Chinese}, {"Auto", "en_GB.UTF-8", "zh_CN.UTF-8", English}, {"auto", "", "C", English},
		{"ZH-cn", "", "C", Chinese}, {"简体中文", "", "C", Chinese}, {"en", "zh_CN", "", English}, {"fr", "", "C", ""},
	} {
		got, err := Parse(c.setting, func(name string) string { return map[string]string{"LC_ALL": c.all, "LANG": c.lang}[name] })
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v gave %q and %v", c, got, err)
		}
	}
}
