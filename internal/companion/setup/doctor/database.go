package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

func databaseMend() string {
	return lang.Sprintf("Use the newest OpenCode that has opened it. If it is damaged, " +
		"quit OpenCode and move it aside, which starts an empty history")
}

func (f *facts) database() Check {
	align := lang.Sprintf(
		"To share one history, use one version everywhere: name it in the cliPath setting or ORA_OPENCODE_BIN")
	used := db.Path(f.launcher.DatabaseEnv(f.cli))
	skew := f.generation.Database.Skew(f.files.tables)
	switch {
	case f.files.databaseErr != nil && f.startErr != nil:
		return failed(lang.Text(f.files.databaseErr), databaseMend(), used)
	case f.lockedOut:
		return warned(lang.Sprintf("OpenCode 2.x has made the database, and OpenCode 1.x cannot start on it"),
			lang.Sprintf(
				"Quit Ora and OpenCode, and run %s. It moves the chats and logins to the plugin's own database",
				wording.Code(self.Command("doctor --repair"))), db.Path(f.launcher.Env))
	case errors.Is(f.migrationErr, opencode.ErrMigrationStalled):
		return warned(lang.Text(f.migrationErr),
			lang.Sprintf("Look for \"V1 migration failed\" in %s. OpenCode 1.x still opens those chats",
				config.LogFolder(f.launcher.Env)), used)
	case skew != "":
		return warned(skew, align, used)
	case used == f.launcher.OwnDatabase(f.cli):
		return passed(lang.Sprintf("the plugin's own, so that your own OpenCode's stays as it is"), used)
	case f.installed.Version != "" && f.installed.Version != f.cli.Version:
		return warned(lang.Sprintf(
			"shared with OpenCode %s at %s, and the newer of the two may change it beyond the older",
			f.installed.Version, f.installed.Path), align, used)
	}
	return passed(lang.Sprintf("shared with your own OpenCode"), used)
}

// locksOut reports whether the user's database is one that 1.x cannot open, and that our 2.x must
// have made, as release 1.1.0 did. That matters even if they have no 1.x, since Ora's official plugin brings one.
func locksOut(ctx context.Context, launcher *opencode.Launcher, tables db.Tables) bool {
	_, missing := os.Stat(ownDatabase(launcher, 2))
	return tables.OfV2() && !tables.OfV1() && missing != nil && !hasOwnV2(ctx, launcher)
}

// hasOwnV2 reports whether the user has an OpenCode 2.x of their own, whose database that would be.
func hasOwnV2(ctx context.Context, launcher *opencode.Launcher) bool {
	machine := machineFinder(launcher)
	// An error means that there is no such program.
	own, _ := machine.Find(ctx, "")
	beside, _ := machine.Find(ctx, "opencode2")
	used, _ := launcher.Find(ctx)
	isNamed := used.Source == locate.Override && own.Major == 0
	return own.Major >= 2 || beside.Major >= 2 || isNamed && used.Major >= 2
}

// machineFinder finds the user's own OpenCode, and none that a plugin has brought.
func machineFinder(launcher *opencode.Launcher) *locate.Finder {
	return &locate.Finder{Env: launcher.Env, StateDir: launcher.StateDir, Spawner: launcher.Spawner}
}

func ownDatabase(launcher *opencode.Launcher, major int) string {
	return launcher.OwnDatabase(locate.CLI{Major: major})
}

// Repair gives the place of the user's database back to OpenCode 1.x, and says what it did. The
// database of 2.x that was there becomes our own, and also stays beside its old place.
func Repair(ctx context.Context, launcher *opencode.Launcher) (string, error) {
	theirs := db.Path(launcher.Env)
	own := ownDatabase(launcher, 2)
	tables, err := db.ReadTables(launcher.Env)
	if err != nil {
		return "", err
	}
	if !tables.OfV2() || tables.OfV1() {
		return lang.Sprintf("Nothing to repair: OpenCode 1.x can start on this machine."), nil
	}
	if !locksOut(ctx, launcher, tables) {
		return "", lang.Errorf("%s belongs to an OpenCode 2.x of your own, and was left as it is", theirs)
	}
	if err := db.Consolidate(theirs); err != nil {
		return "", lang.Errorf(
			"nothing was changed, because the database is in use (%w): quit Ora and OpenCode, and run this again", err)
	}
	if err := errors.Join(os.MkdirAll(launcher.StateDir, 0o700), db.Copy(ctx, theirs, own)); err != nil {
		return "", lang.Errorf("nothing was changed, because the database could not be copied: %w", err)
	}
	backup := theirs + time.Now().Format(".2006-01-02T150405")
	if err := os.Rename(theirs, backup); err != nil {
		return "", errors.Join(err, os.Remove(own))
	}
	// While 1.x was locked out, we kept its chats in a database of ours.
	if err := db.Copy(ctx, ownDatabase(launcher, 1), theirs); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return lang.Sprintf("OpenCode 1.x can start again. The plugin's chats and logins are now in %s, "+
		"and the old file stays as %s.", own, backup), nil
}
