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
)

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
	if err != nil || file.Characteristics&(pe.IMAGE_FILE_EXECUTABLE_IMAGE|pe.IMAGE_FILE_DLL) != pe.IMAGE_FILE_EXECUTABLE_IMAGE {
		return header{}, cmp.Or(err, errNoProgram)
	}
	cpus := map[uint16]string{pe.IMAGE_FILE_MACHINE_AMD64: "amd64", pe.IMAGE_FILE_MACHINE_ARM64: "arm64", pe.IMAGE_FILE_MACHINE_I386: "386"}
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
