// Command bench times Lamina and its peers in turn, and prints the results as Markdown tables.
// See README.md in this directory.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/lamina/lamina/bench/internal/timing"
	"github.com/lamina/lamina/internal/kernel"
)

// bench is one run of the command.
type bench struct {
	seconds       float64
	rounds        int
	threads       int // the maximum for Lamina and for the peers
	seed          uint64
	python        string
	peers         []string // nil: each part's usual ones
	shapes        []shape
	root          string // of the repository
	tempDirectory string
	kernel        *kernel.Backend
	peak          [2]float64 // FLOP/s of one core in float32 and bf16
	workers       map[workerKey]*worker
	versions      map[string]string
	failures      map[string]string // by engine
}

type part struct {
	name string
	run  func(*bench) error
}

var parts = []part{
	{"train", (*bench).trainWorkloads},
	{"small", (*bench).trainSmall},
	{"random", (*bench).trainRandom},
	{"peak", (*bench).measurePeakFraction},
	{"late", (*bench).measureLateSteps},
	{"predict", (*bench).measurePrediction},
	{"process", (*bench).measureProcess},
	{"options", (*bench).measureOptions},
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() error {
	b := &bench{workers: map[workerKey]*worker{}, versions: map[string]string{}, failures: map[string]string{}}
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	flag.Usage = func() {
		log.Printf("usage: go run ./bench [flags] [%s]...", strings.Join(names, "|"))
		flag.PrintDefaults()
	}
	flag.Float64Var(&b.seconds, "seconds", 0.3, "time for each measurement")
	flag.IntVar(&b.rounds, "rounds", 1, "repeat each measurement this many times, and report the median")
	flag.IntVar(&b.threads, "threads", min(2, runtime.GOMAXPROCS(0)), "each side gets its best of one thread and this many")
	flag.Uint64Var(&b.seed, "seed", 0, "of the random shapes (default fresh)")
	flag.StringVar(&b.python, "python", cmp.Or(os.Getenv("LAMINA_PYTHON"), "python3"), "a Python that has the peers")
	flag.Func("peers", "training peers, from "+strings.Join(trainingPeers, ",")+"; or none", b.setPeers)
	flag.Func("shapes", "in place of the four workloads: their names, or widths and batch as in 30-100-4@200", b.setShapes)
	serve := flag.Bool("worker", false, "serve timing requests on standard input (used by the benchmark itself)")
	b.shapes = workloads
	flag.Parse()
	if *serve {
		return timing.Serve(new(laminaEngine).handleRequest)
	}
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%q is not one of %v; flags go first", name, names)
		}
	}
	if b.rounds < 1 || b.threads < 1 || !(b.seconds > 0) {
		return fmt.Errorf("-rounds, -threads and -seconds must be positive")
	}
	b.seed = cmp.Or(b.seed, rand.Uint64N(1e6)+1)

	start := time.Now()
	defer b.close()
	if err := b.open(); err != nil {
		return err
	}
	for _, p := range parts {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), p.name) {
			log.Printf("%4.0fs %s", time.Since(start).Seconds(), p.name)
			if err := p.run(b); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	b.printSummary(time.Since(start))
	return nil
}

func (b *bench) setPeers(list string) error {
	b.peers = []string{}
	for name := range strings.SplitSeq(list, ",") {
		if slices.Contains(trainingPeers, name) {
			b.peers = append(b.peers, name)
		} else if name != "none" {
			return fmt.Errorf("there is no peer %q", name)
		}
	}
	return nil
}

func (b *bench) setShapes(list string) error {
	b.shapes = nil
	for text := range strings.SplitSeq(list, ",") {
		s, err := parseShape(text)
		if err != nil {
			return err
		}
		b.shapes = append(b.shapes, s)
	}
	return nil
}

func (b *bench) open() error {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("finding the repository: %w", err)
	}
	b.root = filepath.Dir(strings.TrimSpace(string(module)))
	if b.tempDirectory, err = os.MkdirTemp("", "lamina-bench"); err != nil {
		return err
	}
	if b.kernel, err = kernel.Active(); err != nil {
		return err
	}
	b.peak = [2]float64{b.kernel.MeasurePeak(kernel.Float32, peakTime), b.kernel.MeasurePeak(kernel.BF16, peakTime)}
	fmt.Printf("# Speed\n\n%s, %s/%s, %d logical CPUs, %s, kernel %s.\n", cpuName(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.kernel.Name)
	fmt.Printf("Measured FMA peak of a core: %s GFLOP/s in float32, %s in bf16.\n", formatNumber(b.peak[0]/1e9), formatNumber(b.peak[1]/1e9))
	fmt.Printf("Times are medians, and each side's best thread count, up to %d. A ratio is the fastest peer's time over Lamina's.\n", b.threads)
	return nil
}

const peakTime = 300 * time.Millisecond

func (b *bench) threadCounts() []int { return slices.Compact([]int{1, b.threads}) }

func cpuName() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return "Unnamed CPU"
}

func (b *bench) printSummary(elapsed time.Duration) {
	fmt.Printf("\n## Summary\n\nThe run took %.0f s.\n\n", elapsed.Seconds())
	for _, engine := range slices.Sorted(maps.Keys(b.versions)) {
		fmt.Printf("- %s: version %s\n", engine, b.versions[engine])
	}
	for _, engine := range slices.Sorted(maps.Keys(b.failures)) {
		fmt.Printf("- %s failed: %s\n", engine, b.failures[engine])
	}
}

func (b *bench) close() {
	for _, w := range b.workers {
		w.stop()
	}
	os.RemoveAll(b.tempDirectory)
}
