package bundle

// The steps that decide what a release will hold. All are quick, and none writes.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

func (r *release) readProject(context.Context) (err error) {
	if cli := r.options.CLI; cli != "" && !cliRule.holds(string(cli)) {
		return fmt.Errorf("%w: the CLI cannot be %q: use %s", ErrInvalidOption, cli, cliRule.wanted)
	}
	r.project, err = loadProject(r.options.Root)
	r.result.CLI = cmp.Or(r.options.CLI.normal(), r.cli)
	r.options.Out = cmp.Or(r.options.Out, r.path("dist"))
	return cmp.Or(err, r.chooseMajor(r.options.Major))
}

func (r *release) checkTag(context.Context) error {
	r.result.Tag = "v" + r.manifest.Version
	if tag := r.options.Tag; tag != "" && tag != r.result.Tag {
		return fmt.Errorf("the tag is %q, but %s has version %s: use the tag %s, or change the version there and in %s",
			tag, manifestName, r.manifest.Version, r.result.Tag, versionName)
	}
	return r.checkAdapterVersion()
}

const gitHub = "https://github.com/"

var repository = regexp.MustCompile(`^(?i:` + regexp.QuoteMeta(gitHub) + `)?([\w-]+/\.?[\w-][\w.-]*?)(?:\.git)?/?$`)

func (r *release) chooseRepository(context.Context) error {
	match := repository.FindStringSubmatch(cmp.Or(r.options.Repo, r.manifest.Homepage))
	switch {
	case match != nil:
		r.downloads = gitHub + match[1] + "/releases/download/" + r.result.Tag + "/"
		r.sources = gitHub + match[1] + "/blob/" + r.result.Tag + "/"
		return nil
	case r.options.Repo != "":
		return fmt.Errorf("%w: the repository cannot be %q: use owner/name", ErrInvalidOption, r.options.Repo)
	}
	return fmt.Errorf("the homepage in %s is no GitHub repository: name one with --repo owner/name", manifestName)
}

// pageName is what Ora shows of the plugin. A checkout without one has its README shown.
const pageName = "assets/page.md"

// sharedFiles go from the checkout into every package.
var sharedFiles = []struct {
	from, to string
	check    func([]byte) error
}{
	{"README.md", "README.md", nil},
	{"LICENSE", "LICENSE", nil},
	{"assets/main.js", launcherName, nil},
	{"assets/logo.svg", logoName, checkLogo},
	{settingsName, settingsName, func(content []byte) error {
		needsRecentOra, err := checkSettings(content)
		if needsRecentOra {
			return errors.New(
				`older releases of Ora could not start the plugin: use "schemaVersion": 1, and no "secret"`)
		}
		return err
	}},
}

func (r *release) readSharedFiles(context.Context) error {
	r.shared = map[string]member{}
	for _, file := range sharedFiles {
		content, err := r.readText(file.from)
		if page, pageErr := r.readText(pageName); file.to == "README.md" && pageErr == nil {
			content = page
			err = nil
		}
		if errors.Is(err, fs.ErrNotExist) && file.from == settingsName {
			continue // A plugin need not have settings.
		}
		if err != nil {
			return err
		}
		if file.check != nil {
			if err := file.check(content); err != nil {
				return fmt.Errorf("%s: %w", r.path(file.from), err)
			}
		}
		if file.to == "README.md" {
			// The pages that it links to are not packed.
			content = []byte(strings.NewReplacer("](docs/", "]("+r.sources+"docs/",
				"](../docs/", "]("+r.sources+"docs/").Replace(string(content)))
		}
		r.shared[file.to] = member{text: content}
	}
	return nil
}

func (r *release) choosePackages(context.Context) error {
	if r.result.CLI == UserInstalled {
		if len(r.options.Targets) > 0 {
			return fmt.Errorf("%w: a %s release is one package for every platform: leave out --target",
				ErrInvalidOption, UserInstalled)
		}
		r.packages = []*pendingPackage{{targets: targets}}
		return nil
	}

	chosen, err := chooseTargets(r.options.Targets)
	if err != nil {
		return err
	}
	locked, err := r.readLock()
	if err != nil {
		return err
	}
	mend := fmt.Sprintf("lock it with `%s --major %s`, on an npm registry that serves it",
		syncCommand, strings.TrimPrefix(r.upstream.major, "v"))
	var unlocked []string
	for _, t := range chosen {
		if build, ok := locked[t.triple]; ok {
			r.packages = append(r.packages, &pendingPackage{triple: t.triple, targets: []target{t}, openCode: build})
			continue
		}
		unlocked = append(unlocked, t.triple)
		r.result.Skipped = append(r.result.Skipped, Skip{t.triple, "no OpenCode is locked: " + mend})
	}
	if len(r.packages) == 0 || r.options.RequireAll && len(unlocked) > 0 {
		return fmt.Errorf("%s has no OpenCode for %s: %s", lockName, strings.Join(unlocked, ", "), mend)
	}
	return nil
}

// chooseTargets returns the named targets, once each and in order; or all.
func chooseTargets(names []string) ([]target, error) {
	if len(names) == 0 {
		return targets, nil
	}
	wanted := map[string]bool{}
	for _, name := range names {
		triple := strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(triples(), triple) {
			return nil, fmt.Errorf("%w: the target cannot be %q: use %s",
				ErrInvalidOption, name, oneOf(triples()...).wanted)
		}
		wanted[triple] = true
	}
	return slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return !wanted[t.triple] }), nil
}
