package onpath

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/product"
)

func commandFile(env environ.Env) string {
	return filepath.Join(cmp.Or(env.Get("LOCALAPPDATA"), env.Home()), "Programs", product.Name, product.Name+".exe")
}

// discard renames a program that runs, which cannot be removed. The next call removes what that left.
func discard(file string) error {
	aside, _ := fs.Glob(os.DirFS(filepath.Dir(file)), filepath.Base(file)+".*.old")
	for _, name := range aside {
		_ = os.Remove(filepath.Join(filepath.Dir(file), name)) // It may run still.
	}
	if os.Remove(file) == nil {
		return nil
	}
	return os.Rename(file, file+"."+rand.Text()[:6]+".old")
}

// addToPath returns the key that it has changed, or "" if that had the folder.
func addToPath(_ environ.Env, folder string) (place string, err error) {
	err = editPath(func(folders []string) []string {
		if slices.ContainsFunc(folders, func(other string) bool { return strings.EqualFold(other, folder) }) {
			return folders
		}
		place = `HKEY_CURRENT_USER\Environment`
		return append(folders, folder)
	})
	if err != nil {
		return "", err
	}
	return place, nil
}

func removeFromPath(_, folder string) error {
	return editPath(func(folders []string) []string {
		return slices.DeleteFunc(folders, func(other string) bool { return strings.EqualFold(other, folder) })
	})
}

// editPath changes the user's PATH, with its %variables% as they are.
func editPath(edit func(folders []string) []string) error {
	key, _, err := registry.CreateKey(registry.CURRENT_USER, "Environment", registry.QUERY_VALUE|registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	before, _, err := key.GetStringValue("Path")
	if err != nil && !errors.Is(err, registry.ErrNotExist) {
		return err
	}
	after := strings.Join(edit(strings.FieldsFunc(before, func(r rune) bool { return r == ';' })), ";")
	if after == before {
		return nil
	}
	if err := key.SetExpandStringValue("Path", after); err != nil {
		return err
	}
	// Explorer gives new terminals their environment, and reads it again only when it is told to.
	const everyWindow, settingChange, abortIfHung, milliseconds = 0xFFFF, 0x001A, 0x0002, 2000
	name, _ := windows.UTF16PtrFromString("Environment")
	_, _, _ = windows.NewLazySystemDLL("user32.dll").NewProc("SendMessageTimeoutW").
		Call(everyWindow, settingChange, 0, uintptr(unsafe.Pointer(name)), abortIfHung, milliseconds, 0)
	return nil
}
