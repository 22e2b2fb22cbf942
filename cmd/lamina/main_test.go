package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"lamina": main})
}

// TestScript runs the command transcripts. $EXAMPLES is the examples directory, and under
// the condition [data], $DATA holds the public tables.
func TestScript(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("DATA", filepath.Join(os.Getenv("LAMINA_TESTDATA"), "data"))
			env.Setenv("LAMINA_KERNEL", os.Getenv("LAMINA_KERNEL"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Condition: func(name string) (bool, error) {
			return name == "data" && os.Getenv("LAMINA_TESTDATA") != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": checkExitCode},
	})
}

// checkExitCode runs a program and checks its exit code: exits 2 lamina train
func checkExitCode(ts *testscript.TestScript, _ bool, args []string) {
	actual := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := err.(*exec.ExitError) //nolint:errorlint // Exec does not wrap.
		if !ok {
			ts.Fatalf("%v", err)
		}
		actual = exit.ExitCode()
	}
	if strconv.Itoa(actual) != args[0] {
		ts.Fatalf("exit code %d, expected %s", actual, args[0])
	}
}
