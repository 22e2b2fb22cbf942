package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"time"
)

// The table has 30 columns: 14 decimals, 6 integers, 7 categories, a yes or no, a date and
// the target y. One cell in fifty is empty in every third decimal column.
const (
	decimalCount = 14
	integerCount = 6
)

// levels is the number of values in each category column.
var levels = []int{2, 3, 5, 8, 12, 20, 50}

// writeTable writes synthetic rows until there are as many as asked for, or as many bytes.
func writeTable(path string, maxRows int, maxBytes int64) (rows int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	random := rand.New(rand.NewPCG(1, 2))
	line := formatHeader()
	for size := int64(0); err == nil; rows++ {
		_, err = out.Write(line)
		if size += int64(len(line)); rows == maxRows || size >= maxBytes {
			break
		}
		line = appendRow(line[:0], random)
	}
	return rows, errors.Join(err, out.Flush(), file.Close())
}

func formatHeader() (line []byte) {
	for i := range decimalCount {
		line = fmt.Appendf(line, "decimal%d,", i)
	}
	for i := range integerCount {
		line = fmt.Appendf(line, "integer%d,", i)
	}
	for i := range levels {
		line = fmt.Appendf(line, "category%d,", i)
	}
	return append(line, "member,day,y\n"...)
}

func appendRow(line []byte, random *rand.Rand) []byte {
	y := random.NormFloat64() / 10
	for i := range decimalCount {
		z := random.NormFloat64()
		if y += math.Abs(z) / float64(i+1); i%3 != 0 || random.IntN(50) != 0 {
			line = strconv.AppendFloat(line, z*math.Pow10(i%4), 'f', 2+i%5, 64)
		}
		line = append(line, ',')
	}
	for i := range integerCount {
		line = append(strconv.AppendInt(line, random.Int64N(int64(math.Pow10(1+i%4))), 10), ',')
	}
	for i, n := range levels {
		level := random.IntN(n)
		y += float64(level%3) / 4
		if i == 3 { // one column needs its quotes
			line = append(strconv.AppendInt(append(line, `"Town, ward `...), int64(level), 10), `",`...)
		} else {
			line = append(strconv.AppendInt(append(line, "group_"...), int64(level), 10), ',')
		}
	}
	line = append(line, []string{"yes,", "no,"}[random.IntN(2)]...)
	line = time.Date(2020, 1, 1+random.IntN(1500), 0, 0, 0, 0, time.UTC).AppendFormat(line, time.DateOnly)
	return append(strconv.AppendFloat(append(line, ','), y, 'f', 4, 64), '\n')
}
