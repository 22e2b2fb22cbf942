package main

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina"
)

// A console block of a page holds commands after "$ " and the output that they must give.
// A line of "..." stands for any lines, and "..." at the end of one for the rest of it.
// A comment before the block may loosen the numbers, or ask for the photographs:
//
//	<!-- within 5%, with the pets -->
var (
	consoleBlock = regexp.MustCompile("(?s)(?:<!-- within ([\\d.]+)%(, with the pets)? -->\n)?```console\n(.*?)```")
	numeral      = regexp.MustCompile(`\d+(\.\d+)?(e[-+]\d+)?`)
)

// Kernels round differently in the last digit of a float32.
const defaultTolerance = 2e-5

func TestPagesShowWhatCommandsPrint(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no shell to run the pages' commands")
	}
	for _, name := range []string{"tutorial.md", "inspecting.md"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile(filepath.Join("../../docs", name))
			directory := t.TempDir()
			if err != nil || os.CopyFS(directory, os.DirFS("../../examples")) != nil {
				t.Fatal("cannot read the page and its examples:", err)
			}
			data := os.Getenv("LAMINA_TESTDATA")
			hasPets := data != "" && os.Symlink(filepath.Join(data, "data", "pets-64"), filepath.Join(directory, "pets")) == nil
			blocks := consoleBlock.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1)
			if len(blocks) == 0 {
				t.Fatal("the page has no commands")
			}
			for _, block := range blocks {
				percent, _ := strconv.ParseFloat(block[1], 64)
				if block[2] == "" || hasPets {
					runBlock(t, directory, block[3], max(percent/100, defaultTolerance))
				}
			}
		})
	}
}

func runBlock(t *testing.T, directory, block string, tolerance float64) {
	for _, transcript := range strings.Split("\n"+block, "\n$ ")[1:] {
		command, shown, _ := strings.Cut(transcript, "\n")
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir, cmd.Env = directory, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		printed, err := cmd.CombinedOutput()
		if err != nil || !linesMatch(normalizeLines(shown), normalizeLines(string(printed)), tolerance) {
			t.Errorf("$ %s\nerror: %v\nthe page shows:\n%s\nand it printed:\n%s", command, err, shown, printed)
		}
	}
}

// normalizeLines drops blank lines and alignment, which depends on the numbers.
func normalizeLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

func linesMatch(shown, printed []string, tolerance float64) bool {
	switch {
	case len(shown) == 0:
		return len(printed) == 0
	case shown[0] == "...":
		return linesMatch(shown[1:], printed, tolerance) || len(printed) > 0 && linesMatch(shown, printed[1:], tolerance)
	}
	return len(printed) > 0 && lineMatches(shown[0], printed[0], tolerance) && linesMatch(shown[1:], printed[1:], tolerance)
}

func lineMatches(shown, printed string, tolerance float64) bool {
	if start, cut := strings.CutSuffix(shown, " ..."); cut {
		return strings.HasPrefix(printed, start)
	}
	return numeral.ReplaceAllString(shown, "#") == numeral.ReplaceAllString(printed, "#") &&
		slices.EqualFunc(numeral.FindAllString(shown, -1), numeral.FindAllString(printed, -1), func(a, b string) bool {
			x, _ := strconv.ParseFloat(a, 64)
			y, _ := strconv.ParseFloat(b, 64)
			return math.Abs(x-y) <= tolerance*max(x, y)
		})
}

func TestTranscriptsCanFail(t *testing.T) {
	printed := normalizeLines("Cost\n  y  0.5  -2\nend\n")
	for shown, expected := range map[string]bool{
		"...\ny 0.500001 -2\n...": true, "Cost\ny ...\nend": true,
		"...\ny 0.51 -2\n...": false, "...\ny 0.5 2\n...": false, "Cost\nend": false, "Cost": false, "...\nend\nCost": false,
	} {
		if linesMatch(normalizeLines(shown), printed, defaultTolerance) != expected {
			t.Errorf("%q should match: %v", shown, expected)
		}
	}
}

// testdata/equations.py made the reference.
func TestEquationsAgreeWithScikitLearn(t *testing.T) {
	data := os.Getenv("LAMINA_TESTDATA")
	if data == "" {
		t.Skip("LAMINA_TESTDATA is not set")
	}
	var reference map[string][]float64
	if text, err := os.ReadFile("testdata/equations.json"); err != nil || json.Unmarshal(text, &reference) != nil {
		t.Fatal("cannot read the reference:", err)
	}
	for name, target := range map[string]string{"concrete": "strength", "phoneme": "c6"} {
		model, file := filepath.Join(t.TempDir(), "model.lamina"), filepath.Join(data, "data", name, name+".csv")
		if out, err := exec.Command("lamina", "train", file, "--target", target, "--hidden", "none", "--optimizer", "lbfgs", "-o", model).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		var summary struct{ Equations []lamina.Equation }
		if out, err := exec.Command("lamina", "inspect", model, "--json").Output(); err != nil || json.Unmarshal(out, &summary) != nil || len(summary.Equations) != 1 {
			t.Fatalf("%v: %s", err, out)
		}
		var actual []float64
		for _, term := range summary.Equations[0].Terms {
			if !term.Fallback {
				actual = append(actual, term.Coefficient)
			}
		}
		actual = append(actual, summary.Equations[0].Intercept)
		if !slices.EqualFunc(actual, reference[name], func(a, b float64) bool { return math.Abs(a/b-1) < 1e-3 }) {
			t.Errorf("%s: got %v, expected %v", name, actual, reference[name])
		}
	}
}
