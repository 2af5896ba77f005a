package bundle

import (
	"bytes"
	"cmp"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
)

// A target is a platform that Ora runs on.
type target struct {
	triple       string
	goos, goarch string
	// builds are the endings of OpenCode's package names, best first. The
	// baseline builds also run on CPUs without AVX2.
	builds []string
	// loader is glibc's dynamic loader, on Linux.
	loader string
}

var targets = []target{
	{"aarch64-apple-darwin", "darwin", "arm64", []string{"darwin-arm64"}, ""},
	{"aarch64-unknown-linux-gnu", "linux", "arm64", []string{"linux-arm64"}, "/lib/ld-linux-aarch64.so.1"},
	{"x86_64-apple-darwin", "darwin", "amd64", []string{"darwin-x64-baseline", "darwin-x64"}, ""},
	{"x86_64-pc-windows-msvc", "windows", "amd64", []string{"windows-x64-baseline", "windows-x64"}, ""},
	{
		"x86_64-unknown-linux-gnu", "linux", "amd64", []string{"linux-x64-baseline", "linux-x64"},
		"/lib64/ld-linux-x86-64.so.2",
	},
}

// unselectedTriples are valid in a manifest, but no known build of Ora picks them.
var unselectedTriples = []string{
	"i686-pc-windows-msvc", "aarch64-pc-windows-msvc",
	"x86_64-pc-windows-gnu", "aarch64-pc-windows-gnu",
	"x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl",
}

func triples() []string {
	var all []string
	for _, t := range targets {
		all = append(all, t.triple)
	}
	return all
}

// hostTriple names this machine as Ora would, or as Go does if Ora does not run here.
func hostTriple() string {
	i := slices.IndexFunc(targets, func(t target) bool { return t.goos == runtime.GOOS && t.goarch == runtime.GOARCH })
	if i < 0 {
		return runtime.GOOS + "/" + runtime.GOARCH
	}
	return targets[i].triple
}

// program returns the file name of a program on this target.
func (t target) program(name string) string {
	if t.goos == "windows" {
		return name + ".exe"
	}
	return name
}

// A header is what a program's first bytes say about where it runs.
type header struct {
	format string
	cpu    string // as GOARCH, if it is one of ours
	loader string // of a dynamically linked ELF program
}

var (
	formats      = map[string]string{"linux": "Linux (ELF)", "darwin": "macOS (Mach-O)", "windows": "Windows (PE)"}
	errNoProgram = errors.New("its header is not that of an ELF, Mach-O or PE executable")
)

// checkProgram reports why the program in file would not start on t.
func (t target) checkProgram(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	switch got, err := readHeader(file); {
	case err != nil:
		return fmt.Errorf("is not a program: %w", err)
	case got.format != formats[t.goos]:
		return fmt.Errorf("is a program for %s, but %s needs one for %s", got.format, t.triple, formats[t.goos])
	case got.cpu != t.goarch:
		return fmt.Errorf("is built for the %s CPU, but %s needs %s", got.cpu, t.triple, t.goarch)
	case got.loader != "" && got.loader != t.loader:
		return fmt.Errorf("needs the loader %q, but %s has %s", got.loader, t.triple, t.loader)
	}
	return nil
}

func readHeader(file io.ReaderAt) (header, error) {
	var magic [4]byte
	_, _ = file.ReadAt(magic[:], 0) // A shorter file matches nothing.
	switch {
	case string(magic[:]) == elf.ELFMAG:
		return readELF(file)
	case string(magic[:2]) == "MZ":
		return readPE(file)
	case string(magic[1:]) == "\xfa\xed\xfe":
		return readMachO(file)
	}
	return header{}, errNoProgram
}

func readELF(r io.ReaderAt) (header, error) {
	file, err := elf.NewFile(r)
	if err != nil || file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN {
		return header{}, cmp.Or(err, errNoProgram)
	}
	cpus := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}
	h := header{format: formats["linux"], cpu: cmp.Or(cpus[file.Machine], file.Machine.String())}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(io.LimitReader(segment.Open(), maxPathBytes))
			h.loader = string(bytes.TrimRight(loader, "\x00"))
			return h, err
		}
	}
	return h, nil
}

func readPE(r io.ReaderAt) (header, error) {
	file, err := pe.NewFile(r)
	if err != nil ||
		file.Characteristics&(pe.IMAGE_FILE_EXECUTABLE_IMAGE|pe.IMAGE_FILE_DLL) != pe.IMAGE_FILE_EXECUTABLE_IMAGE {
		return header{}, cmp.Or(err, errNoProgram)
	}
	cpus := map[uint16]string{
		pe.IMAGE_FILE_MACHINE_AMD64: "amd64",
		pe.IMAGE_FILE_MACHINE_ARM64: "arm64",
		pe.IMAGE_FILE_MACHINE_I386:  "386",
	}
	return header{format: formats["windows"], cpu: cmp.Or(cpus[file.Machine], fmt.Sprintf("%#x", file.Machine))}, nil
}

func readMachO(r io.ReaderAt) (header, error) {
	file, err := macho.NewFile(r)
	if err != nil || file.Type != macho.TypeExec {
		return header{}, cmp.Or(err, errNoProgram)
	}
	cpus := map[macho.Cpu]string{macho.CpuAmd64: "amd64", macho.CpuArm64: "arm64"}
	return header{format: formats["darwin"], cpu: cmp.Or(cpus[file.Cpu], file.Cpu.String())}, nil
}
