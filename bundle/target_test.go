package bundle

import (
	"bytes"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"path/filepath"
	"testing"
)

// tinyProgram returns an executable's header for t, with nothing behind it.
func tinyProgram(t target) []byte {
	var parts []any
	switch t.goos {
	case "linux":
		machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "riscv64": elf.EM_RISCV}[t.goarch]
		parts = []any{
			elf.Header64{
				Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(machine),
				Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
			},
			elf.Prog64{Type: uint32(elf.PT_INTERP), Off: 64 + 56, Filesz: uint64(len(t.loader) + 1)},
			[]byte(t.loader + "\x00"),
		}
	case "darwin":
		cpu := map[string]macho.Cpu{"amd64": macho.CpuAmd64, "arm64": macho.CpuArm64}[t.goarch]
		parts = []any{macho.FileHeader{Magic: macho.Magic64, Cpu: cpu, Type: macho.TypeExec}, uint32(0)}
	case "windows":
		machine := map[string]uint16{"amd64": pe.IMAGE_FILE_MACHINE_AMD64, "arm64": pe.IMAGE_FILE_MACHINE_ARM64}[t.goarch]
		parts = []any{
			[96]byte{0: 'M', 1: 'Z', 0x3c: 96}, []byte("PE\x00\x00"),
			pe.FileHeader{Machine: machine, Characteristics: pe.IMAGE_FILE_EXECUTABLE_IMAGE},
		}
	}
	var program bytes.Buffer
	for _, part := range parts {
		_ = binary.Write(&program, binary.LittleEndian, part)
	}
	return program.Bytes()
}

func targetFor(triple string) target {
	chosen, _ := chooseTargets([]string{triple})
	return chosen[0]
}

const (
	linuxX64   = "x86_64-unknown-linux-gnu"
	linuxARM   = "aarch64-unknown-linux-gnu"
	windowsX64 = "x86_64-pc-windows-msvc"
	macARM     = "aarch64-apple-darwin"
	macX64     = "x86_64-apple-darwin"
)

func checkContent(t *testing.T, triple string, content []byte) error {
	return targetFor(triple).checkProgram(writeFile(t, filepath.Join(t.TempDir(), "program"), string(content)))
}

func TestAProgramFitsOnlyItsOwnTriple(t *testing.T) {
	for _, built := range targets {
		for _, triple := range triples() {
			if err := checkContent(t, triple, tinyProgram(built)); (err == nil) != (triple == built.triple) {
				t.Errorf("a program for %s on %s: got %v", built.triple, triple, err)
			}
		}
	}
}

func TestMisfitsSayWhatTheyAre(t *testing.T) {
	musl := target{goos: "linux", goarch: "amd64", loader: "/lib/ld-musl-x86_64.so.1"}
	for _, test := range []struct {
		triple    string
		content   []byte
		complaint string
	}{
		{linuxX64, tinyProgram(musl), `needs the loader "/lib/ld-musl-x86_64.so.1"`},
		{linuxX64, tinyProgram(target{goos: "linux", goarch: "riscv64"}), "built for the EM_RISCV CPU"},
		{windowsX64, tinyProgram(target{goos: "windows", goarch: "arm64"}), "built for the arm64 CPU"},
		{macARM, tinyProgram(targetFor(linuxARM)), "is a program for Linux (ELF)"},
		{linuxX64, tinyProgram(musl)[:30], "is not a program"},
		{linuxX64, []byte("#!/bin/sh\n"), "is not a program"},
		{windowsX64, nil, "is not a program"},
	} {
		wantError(t, checkContent(t, test.triple, test.content), test.complaint)
	}
}
