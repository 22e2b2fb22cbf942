package main

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for name, expected := range generate() {
		if actual, err := os.ReadFile(filepath.Join("..", name)); err != nil || string(actual) != expected {
			t.Errorf("%s is out of date (%v); run go generate ./internal/kernel", name, err)
		}
	}
}

// Each instruction written as numbers has a comment saying what it should be.
func TestEncodingsAgreeWithObjdump(t *testing.T) {
	for file, command := range map[string][]string{
		"generated_amd64.s": {"x86_64-linux-gnu-objdump", "-m", "i386:x86-64", "-M", "intel"},
		"generated_arm64.s": {"aarch64-linux-gnu-objdump", "-m", "aarch64"},
	} {
		t.Run(file, func(t *testing.T) {
			if _, err := exec.LookPath(command[0]); err != nil {
				t.Skip(err)
			}
			code, expected := parseRawEncodings(generate()[file])
			path := filepath.Join(t.TempDir(), "code")
			if err := os.WriteFile(path, code, 0o600); err != nil {
				t.Fatal(err)
			}
			out, err := exec.Command(command[0], append(command[1:], "-D", "-b", "binary", "--no-show-raw-insn", path)...).Output()
			if err != nil {
				t.Fatal(err)
			}
			actual := regexp.MustCompile(`(?m)^ *[0-9a-f]+:\t(.*)$`).FindAllStringSubmatch(string(out), -1)
			if len(actual) != len(expected) || len(expected) == 0 {
				t.Fatalf("objdump found %d instructions, expected %d", len(actual), len(expected))
			}
			squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
			for i := range expected {
				if squeeze(actual[i][1]) != squeeze(expected[i]) {
					t.Fatalf("%q is encoded as %q", expected[i], actual[i][1])
				}
			}
		})
	}
}

// parseRawEncodings returns the bytes and comments of the hand-encoded instructions.
func parseRawEncodings(source string) (code []byte, comments []string) {
	number := regexp.MustCompile(`(?:LONG|WORD|BYTE) \$0x([0-9a-f]+)`)
	for line := range strings.Lines(source) {
		parts := number.FindAllStringSubmatch(line, -1)
		for _, part := range parts {
			n, _ := strconv.ParseUint(part[1], 16, 32)
			code = append(code, binary.LittleEndian.AppendUint32(nil, uint32(n))[:len(part[1])/2]...)
		}
		if _, comment, _ := strings.Cut(line, "//"); parts != nil {
			comments = append(comments, comment)
		}
	}
	return code, comments
}
