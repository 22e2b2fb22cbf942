//go:build browser

package browsertest

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/xuri/excelize/v2"

	"github.com/lamina/lamina/internal/testutil"
)

const (
	isReady    = `text("train-status") === "Ready to train."`
	hasResults = `text("predicted") && get("report-status").hidden`
	reportText = `get("report").contentDocument.body.textContent`
)

var smallTable = generateRows("a,b,c,y", 120, func(i int) string {
	a, b := i*7%41, i*11%23
	return fmt.Sprintf("%d,%d,%d,%d", a, b, i*5%13, 3*a+b+i%3)
})

func openOwnData(t *testing.T) *tab {
	url, _ := startStudio(t)
	return openTab(t, url, "#own-data")
}

func (p *tab) loadTable(path, target string) {
	p.Helper()
	p.chooseFile("file", path)
	p.waitForText("file-name", filepath.Base(path))
	p.selectOption("target", target)
	p.waitUntil(isReady)
}

// train trains the plain preset, and waits for the prediction and the report.
func (p *tab) train() {
	p.Helper()
	p.waitUntil(isReady)
	p.selectOption("preset", "plain")
	p.press("train", kb.Enter)
	p.waitUntil(`text("train-status").startsWith("Trained") && ` + hasResults + ` || text("train-error")`)
	if message := p.getText("train-error"); message != "" {
		p.Fatal(message)
	}
}

func (p *tab) startLongTraining() {
	p.selectOption("preset", "best")
	p.press("hidden", "256,256")
	p.press("epochs", "10000")
	p.press("train", kb.Enter+kb.Enter)
	p.waitForText("train-status", "Training network")
}

// assertCommandGivesTheModel runs the page's command, and the other commands, in the directory of the table at path.
func (p *tab) assertCommandGivesTheModel(path string, others ...string) {
	p.Helper()
	downloaded := p.download("download-model", ".lamina")
	for _, command := range append(others, p.getText("command")) {
		cmd := newCommand("sh", "-c", `lamina() { "$0" "$@"; }; `+command, executable)
		cmd.Dir = filepath.Dir(path)
		testutil.Must(runCommand(cmd))
		model := filepath.Join(cmd.Dir, "model.lamina")
		if !bytes.Equal(readFile(model), readFile(downloaded)) {
			p.Errorf("%s gives another model", command)
		}
		testutil.NoError(p, os.Remove(model))
	}
	testutil.NoError(p, os.Remove(downloaded))
}

func TestColumnFormatsHaveControls(t *testing.T) {
	path := writeFile(t, "sales.csv", generateRows("day,price,mass,y", 120, func(i int) string {
		currency := map[bool]string{false: "$", true: "€"}[i == 50]
		return fmt.Sprintf("01/%02d/2019,%s%d,%d g,%d", 1+i%12, currency, 10+i*7%41, 500+i*100, i*7%41+i%5)
	}))
	p := openOwnData(t)
	p.chooseFile("file", path)
	p.selectOption("target", "y")
	p.waitForText("train-status", "marked columns")
	p.assert(`document.querySelectorAll("#columns tr").length === 4 && document.querySelectorAll("#columns .invalid").length === 2 && !text("table").includes("--")`)
	p.selectOption("use-0", "date:dmy")
	p.selectOption("use-1", "number")
	p.waitForText("columns", "2019-01-01 to 2019-12-01")
	p.waitUntil(isReady)
	p.selectOption("use-2", "unit")
	p.press("use-2-unit", "kg"+kb.Enter)
	p.waitForText("columns", "0.5 to 12.4")
	p.train()
	p.assertCommandGivesTheModel(path)
}

func TestEncodingHasAControl(t *testing.T) {
	path := writeFile(t, "latin.csv", strings.Replace(smallTable, "a,", "caf\xe9,", 1))
	p := openOwnData(t)
	p.chooseFile("file", path)
	p.waitForText("table-error", "“Encoding”")
	p.selectOption("encoding", "windows-1252")
	p.waitForText("columns", "café")
	p.selectOption("header", "false")
	p.waitForText("columns", "c4")
	p.selectOption("header", "true")
	p.selectOption("separator", ",")
	p.selectOption("target", "y")
	p.train()
	p.assertCommandGivesTheModel(path)
}

func TestSheetHasAControl(t *testing.T) {
	workbook, path := excelize.NewFile(), filepath.Join(t.TempDir(), "book.xlsx")
	testutil.Must(workbook.NewSheet("Q2 data"))
	for i, row := range parseCSV([]byte(smallTable)) {
		testutil.NoError(t, workbook.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &[]string{row[0], row[3]}))
		testutil.NoError(t, workbook.SetSheetRow("Q2 data", fmt.Sprint("A", i+1), &row))
	}
	testutil.NoError(t, workbook.SaveAs(path))
	p := openOwnData(t)
	p.chooseFile("file", path)
	p.waitForText("file-facts", "2 columns")
	p.selectOption("sheet", "Q2 data")
	p.waitForText("file-facts", "4 columns")
	p.selectOption("target", "y")
	p.train()
	p.assertCommandGivesTheModel(path)
}

func TestStoppedModelWarnsOfTrainingRows(t *testing.T) {
	p, path := openOwnData(t), writeFile(t, "small.csv", smallTable)
	p.loadTable(path, "y")
	p.startLongTraining()
	p.dropFile("other.csv", smallTable)
	p.waitForText("table-error", "Training is in progress")
	p.press("stop", kb.Enter)
	p.waitUntil(hasResults)
	const warning = "These scores were taken on training rows"
	p.assert(fmt.Sprintf(`text("findings").includes("no held-out scores") && %s.includes(%q) && !%[1]s.includes("unbiased")`, reportText, warning))

	report := filepath.Join(t.TempDir(), "report.html")
	runLamina("report", p.download("download-model", ".lamina"), path, "-o", report)
	if !bytes.Contains(readFile(report), []byte(warning)) {
		t.Error("lamina report does not warn of training rows")
	}
}

func TestLongClassNamesStayReadable(t *testing.T) {
	p := openOwnData(t)
	p.loadTable(writeFile(t, "tickets.csv", generateRows("a,b,topic", 240, func(i int) string {
		return fmt.Sprintf("%d,%d,%s (%s penguin enquiries)", i%8*10+i*7%13, i*11%23, []string{"Account management", "Billing and payments"}[i%8/4], []string{"Adelie", "Gentoo", "Chinstrap", "Emperor"}[i%4])
	})), "topic")
	p.train()
	p.assert(`get("prediction").offsetHeight < 320 && document.querySelector(".probabilities span").offsetWidth > 150`)
	p.usePhoneViewport()
	p.assert(`get("prediction").offsetHeight < 450 && document.documentElement.scrollWidth <= innerWidth`)
	const matrix = `get("report").contentDocument.querySelector(".matrix")`
	p.assert(`[...` + matrix + `.querySelectorAll("th"), ` + matrix + `.parentElement].every((element) => element.scrollWidth <= element.clientWidth)`)
	p.assert(`new Set([...` + matrix + `.querySelectorAll("th")].map((cell) => cell.innerText)).size === 17`)
}

func TestScoresOnLaterRowsAreShown(t *testing.T) {
	p := openOwnData(t)
	p.loadTable(writeFile(t, "daily.csv", generateRows("day,x,y", 400, func(i int) string {
		return fmt.Sprintf("%s,%d,%d", time.Date(2022, 1, 1+i, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), i*7%41, i+i*7%41+i%3)
	})), "y")
	p.selectOption("preset", "fast")
	p.press("train", kb.Enter)
	p.waitForText("metrics", "On later rows, by day")
	p.assert(`document.querySelectorAll("#metrics .metrics").length === 2 && text("metrics").match(/RMSE/g).length === 2`)
}

func TestFindingsAreShown(t *testing.T) {
	p := openOwnData(t)
	p.loadTable(writeFile(t, "leak.csv", generateRows("x,tax,price", 300, func(i int) string {
		price := 100 + i*i%977
		return fmt.Sprintf("%d,%g,%d", i*7%41, float64(price)/4, price)
	})), "price")
	p.selectOption("preset", "fast")
	p.press("train", kb.Enter)
	p.waitUntil(`text("metrics")`)
	p.assert("text('findings').includes('tax') && !text('findings').includes('`')")
}

func TestDistilledDownloadMatchesTheCommand(t *testing.T) {
	p, path := openOwnData(t), writeFile(t, "small.csv", smallTable)
	p.loadTable(path, "y")
	p.train()
	expected := filepath.Join(t.TempDir(), "student.lamina")
	runLamina("distill", p.download("download-model", ".lamina"), path, "-o", expected)
	if !bytes.Equal(readFile(p.download("download-distilled", "-distilled.lamina")), readFile(expected)) {
		t.Error("lamina distill gives another model")
	}
}

func TestWhatIfReadsTheFilesDecimalMark(t *testing.T) {
	// Both readings of 1.500 are within the training range.
	rows := generateRows("area;y", 200, func(i int) string { return fmt.Sprintf("%d,5;%d", i*37%200*10, i*37%200*10+i%7) })
	p := openOwnData(t)
	p.loadTable(writeFile(t, "areas.csv", rows), "y")
	p.train()
	before := p.getText("predicted")
	p.execute(`get("what-if-0").value = "1.500"; get("what-if-0").dispatchEvent(new Event("input"))`)
	p.waitUntil(fmt.Sprintf(`text("predicted") !== %q`, before))
	predictions := parseCSV(runLamina("predict", p.download("download-model", ".lamina"), writeFile(t, "new.csv", "area;y\n1.500;0\n2,5;0\n")))
	p.assert(fmt.Sprintf(`Math.abs(number("predicted") - %g) < 0.1 && number("predicted") > 1000`, testutil.Must(strconv.ParseFloat(predictions[1][0], 64))))
}

func TestTextAndVectorColumnsTrainAndPredict(t *testing.T) {
	rows := generateRows("review,embedding,y", 300, func(i int) string {
		return fmt.Sprintf(`the <b>%s</b> soup came after %d minutes,"[%d, %d, 0.5]",%s`, []string{"superb", "awful"}[i%2], i, i*7%31, i*5%37, []string{"good", "bad"}[i%2])
	})
	p := openOwnData(t)
	p.loadTable(writeFile(t, "reviews.csv", rows), "y")
	p.assert(`get("use-0").value === "text" && get("use-1").value === "vector"`)
	p.train()
	p.waitForText("predicted", "good")
	p.execute(`get("what-if-0").value = "the awful soup"; get("what-if-0").dispatchEvent(new Event("input"))`)
	p.waitForText("predicted", "bad")
	p.execute(`get("what-if-1").value = "[1, 2]"; get("what-if-1").dispatchEvent(new Event("input"))`)
	p.waitForText("prediction", "has 2 numbers, expected 3")
}

func TestFinishedModelStaysUntilAnotherReplacesIt(t *testing.T) {
	p, path := openOwnData(t), writeFile(t, "small.csv", smallTable)
	p.loadTable(path, "y")
	p.train()
	modelIsKept := fmt.Sprintf(`get("results").checkVisibility() && text("metrics") === %q`, p.getText("metrics"))
	for name, content := range map[string]string{"photo.png": "\x89PNG\r\n\x1a\n", "page.html": "<!doctype html>\n<p>a,b\n<p>c,d"} {
		p.dropFile(name, content)
		p.waitForText("table-error", name+" is not a table")
		p.assert(modelIsKept + ` && text("file-name") === "small.csv"`)
	}
	p.selectOption("use-2", "unused")
	p.waitUntil(isReady)
	p.assert(modelIsKept + ` && text("model-source").includes("before your latest changes")`)
	p.dropFile("other.csv", smallTable)
	p.waitForText("file-name", "other.csv")
	p.selectOption("target", "a")
	p.waitUntil(isReady)
	p.startLongTraining() // It presses Enter twice.
	p.assert(modelIsKept + ` && get("stop").ariaDisabled === "false"`)
	p.assertCommandGivesTheModel(path)
}

func TestQuickChoicesOnALargeFileAreAllKept(t *testing.T) {
	rows := strings.TrimPrefix(smallTable, "a,b,c,y\n")
	p := openOwnData(t)
	p.loadTable(writeFile(t, "large.csv", smallTable+strings.Repeat(rows, 30<<20/len(rows))), "y")
	p.execute(`for (const id of ["use-0", "use-1"]) { get(id).value = "unused"; get(id).dispatchEvent(new Event("change")); }`)
	p.waitUntil(isReady)
	p.assert(`document.querySelectorAll("#columns .unused").length === 2`)
}

func TestEvictionAndShutdownGiveClearMessages(t *testing.T) {
	url, stopStudio := startStudio(t)
	p, path := openTab(t, url, "#own-data"), writeFile(t, "small.csv", smallTable)
	p.loadTable(path, "y")
	p.train()
	post := func(path, body string) string {
		response := testutil.Must(http.Post(url+path, "", strings.NewReader(body)))
		defer response.Body.Close()
		return string(testutil.Must(io.ReadAll(response.Body)))
	}
	for range 4 { // as other tabs would
		post("api/tables/"+strings.Trim(post("api/tables", smallTable), "\"\n")+"/train", `{"targets":["y"],"preset":"plain","epochs":1}`)
	}
	p.press("download-model", kb.Enter)
	p.waitForText("download-error", "no longer has this model")
	p.selectOption("use-0", "unused")
	p.waitForText("table-error", "choose the file again")

	p.loadTable(writeFile(t, "again.csv", smallTable), "y")
	p.startLongTraining()
	stopStudio()
	p.waitForText("train-error", "The studio is not responding")
	p.press("download-model", kb.Enter)
	p.waitForText("download-error", "The studio is not responding")
}

func TestNamesStayTextAndTheCommandGivesTheSameModel(t *testing.T) {
	const file, markup, target = "-it's <b>mine.csv", `<img src=x onerror=alert(1)>`, `price, in "$HOME"`
	rows := [][]string{{"size", markup, "a, b=c", "noise", target}}
	for i := range 150 {
		size, kind := i*7%50, i%3
		rows = append(rows, []string{fmt.Sprint(size), []string{"<b>bold</b>", "</script>", "&amp;"}[kind], fmt.Sprint(i % 4), fmt.Sprint(i % 11), fmt.Sprint(3*size + 20*kind)})
	}
	var content strings.Builder
	testutil.NoError(t, csv.NewWriter(&content).WriteAll(rows))
	p, path := openOwnData(t), writeFile(t, file, content.String())
	p.loadTable(path, target)
	p.selectOption("use-2", "category")
	p.selectOption("use-3", "unused")
	p.press("hidden", "8,4")
	p.press("epochs", "40")
	p.train()
	if names := p.evaluate[[]string](`[...document.querySelectorAll("#columns th")].map((cell) => cell.textContent)`); !slices.Equal(names, rows[0]) {
		t.Errorf("the names are shown as %q", names)
	}
	p.assert(`![document, get("report").contentDocument].some((page) => page.querySelector("img[src=x]")) && !document.querySelector("#table b")`)
	before := p.getText("predicted")
	p.press("what-if-0", "45")
	p.waitUntil(fmt.Sprintf(`text("predicted") && text("predicted") !== %q`, before))
	config := p.download("download-config", ".yaml")
	p.assertCommandGivesTheModel(path, fmt.Sprintf(`lamina train %q --config %q -o model.lamina`, "./"+file, config))
}
