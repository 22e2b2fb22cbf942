//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// writeTable writes a CSV whose columns are x1, x2 and so on, and then y.
func (b *bench) writeTable(name string, inputCount, rowCount int, writeRow func(w io.Writer, r *rand.Rand, row int)) error {
	file, err := os.Create(filepath.Join(b.directory, name))
	if err != nil {
		return err
	}
	w, r := bufio.NewWriter(file), rand.New(rand.NewPCG(1, uint64(rowCount)))
	for i := range inputCount {
		fmt.Fprintf(w, "x%d,", i+1)
	}
	fmt.Fprintln(w, "y")
	for row := range rowCount {
		writeRow(w, r, row)
	}
	return errors.Join(w.Flush(), file.Close())
}

// writeNumbers writes a table whose target depends on its first three inputs.
func (b *bench) writeNumbers(name string, inputCount, rowCount int) error {
	x := make([]float64, inputCount)
	return b.writeTable(name, inputCount, rowCount, func(w io.Writer, r *rand.Rand, _ int) {
		for i := range x {
			x[i] = r.NormFloat64()
			fmt.Fprintf(w, "%.3f,", x[i])
		}
		fmt.Fprintf(w, "%.3f\n", x[0]+x[1]*x[2]+0.3*r.NormFloat64())
	})
}

func (b *bench) measureManyClasses() error {
	const classCount = 1000
	writeRow := func(w io.Writer, r *rand.Rand, row int) {
		center := rand.New(rand.NewPCG(2, uint64(row%classCount)))
		for range 4 {
			fmt.Fprintf(w, "%.3f,", center.NormFloat64()+0.1*r.NormFloat64())
		}
		fmt.Fprintf(w, "k%d\n", row%classCount)
	}
	if err := errors.Join(b.writeTable("small.csv", 4, 3000, writeRow), b.writeTable("large.csv", 4, 30_000, writeRow)); err != nil {
		return err
	}
	if _, err := b.run("train", "small.csv", "--target", "y", "--preset", "fast", "--epochs", "1"); err != nil {
		return err
	}
	fmt.Println("| 1,000 classes | Peak memory |\n|---|---|")
	for _, args := range [][]string{{"predict"}, {"predict", "-o", "out.parquet"}, {"evaluate"}} {
		u, err := b.run(append(args, "model.lamina", "large.csv")...)
		if err != nil {
			return err
		}
		fmt.Printf("| `%s`, 30,000 rows | %.0f MB |\n", strings.Join(args, " "), u.peakMegabytes)
	}
	return b.measureServing()
}

func (b *bench) measureServing() error {
	body, err := os.ReadFile(filepath.Join(b.directory, "small.csv"))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := listener.Addr().String()
	listener.Close()
	statuses := make(chan int, 12)
	u, err := b.runUntil(func() { postConcurrently(address, body, statuses) }, "serve", "model.lamina", "--addr", address)
	if err != nil {
		return err
	}
	counts := map[int]int{}
	for range cap(statuses) {
		counts[<-statuses]++
	}
	fmt.Printf("| `serve`, twelve concurrent requests of %d KB: %d served, %d rejected with 429 | %.0f MB |\n",
		len(body)>>10, counts[http.StatusOK], counts[http.StatusTooManyRequests], u.peakMegabytes)
	return nil
}

// postConcurrently waits for the server, and then fills statuses; 0 is a failed request.
func postConcurrently(address string, body []byte, statuses chan<- int) {
	for start := time.Now(); time.Since(start) < 10*time.Second; time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get("http://" + address + "/healthz"); err == nil {
			response.Body.Close()
			break
		}
	}
	var group sync.WaitGroup
	for range cap(statuses) {
		group.Go(func() {
			request, _ := http.NewRequest(http.MethodPost, "http://"+address+"/predict", bytes.NewReader(body))
			request.Header = http.Header{"Content-Type": {"text/csv"}, "Accept": {"application/json"}}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				statuses <- 0
				return
			}
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
			statuses <- response.StatusCode
		})
	}
	group.Wait()
}

// measureLargeCategories trains for one epoch, since memory does not depend on the epoch count.
func (b *bench) measureLargeCategories() error {
	err := b.writeTable("data.csv", 4, 200_000, func(w io.Writer, r *rand.Rand, _ int) {
		level, x := r.IntN(100_000), r.NormFloat64()
		fmt.Fprintf(w, "a%d,b%d,c%d,%.2f,%.2f\n", level, r.IntN(100_000), r.IntN(100_000), x, x+float64(level%7)/7+0.5*r.NormFloat64())
	})
	if err != nil {
		return err
	}
	args := []string{"train", "data.csv", "--target", "y", "--type", "x1=category,x2=category,x3=category", "--preset", b.preset, "--epochs", "1", "--threads", b.threads}
	fmt.Println("| `train`, 200,000 rows, three 100,000-level columns | Peak memory | Largest checkpoint | Model |\n|---|---|---|---|")
	for _, c := range []struct {
		name  string
		stop  func()
		flags []string
	}{
		{"To the end", nil, nil},
		{"SIGTERM after 20 s, with `--memory 512MB`", func() { time.Sleep(20 * time.Second) }, []string{"--memory", "512MB"}},
		{"Resumed to the end, with `--memory 512MB`", nil, []string{"--memory", "512MB", "--resume"}},
	} {
		u, err := b.runUntil(c.stop, append(args, c.flags...)...)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.0f MB | %d MB | %d MB |\n", c.name, u.peakMegabytes, u.maxCheckpointBytes>>20, b.getFileSize("model.lamina")>>20)
	}
	return nil
}

func (b *bench) measureCheckpoints() error {
	fmt.Println("| Preset | Rows | Model | Largest checkpoint | Ratio |\n|---|---|---|---|---|")
	for _, c := range []struct {
		preset   string
		rowCount int
	}{{"auto", 3000}, {"auto", 30_000}, {"fast", 30_000}, {"plain", 30_000}} {
		if err := b.writeNumbers("data.csv", 12, c.rowCount); err != nil {
			return err
		}
		_ = os.Remove(filepath.Join(b.directory, checkpointName)) // It is the previous run's, if there is one.
		u, err := b.run("train", "data.csv", "--target", "y", "--preset", c.preset, "--checkpoint", checkpointName)
		if err != nil {
			return err
		}
		size := b.getFileSize("model.lamina")
		fmt.Printf("| `%s` | %d | %d KB | %d KB | %.1f |\n", c.preset, c.rowCount, size>>10, u.maxCheckpointBytes>>10, float64(u.maxCheckpointBytes)/float64(size))
	}
	return nil
}

func (b *bench) measureWideTables() error {
	commands := []struct {
		name string
		args []string
	}{
		{"train", []string{"train", "data.csv", "--target", "y", "--preset", b.preset}},
		{"explain", []string{"explain", "model.lamina", "data.csv"}},
		{"explain --row", []string{"explain", "model.lamina", "data.csv", "--row", "1"}},
		{"report", []string{"report", "model.lamina", "data.csv"}},
	}
	seconds := make([][]float64, len(commands))
	for _, columnCount := range []int{500, 5000} {
		if err := b.writeNumbers("data.csv", columnCount, 300); err != nil {
			return err
		}
		for i, command := range commands {
			u, err := b.run(command.args...)
			if err != nil {
				return err
			}
			seconds[i] = append(seconds[i], u.cpuSeconds)
		}
	}
	fmt.Printf("| CPU time, 300 rows, `%s` | 500 columns | 5,000 columns | Ratio |\n|---|---|---|---|\n", b.preset)
	for i, command := range commands {
		fmt.Printf("| `%s` | %.1f s | %.1f s | %.1f |\n", command.name, seconds[i][0], seconds[i][1], seconds[i][1]/seconds[i][0])
	}
	return nil
}
