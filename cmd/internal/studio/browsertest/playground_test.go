//go:build browser

package browsertest

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/lamina/lamina/internal/testutil"
)

const isRendered = `text("test-loss")`

var engines = map[string]func(testing.TB) string{
	"server": func(t testing.TB) string {
		url, _ := startStudio(t)
		return url
	},
	"static": func(testing.TB) string { return serveSite() },
}

// runPlaygroundTest runs test on the studio's playground and on the static site.
func runPlaygroundTest(t *testing.T, hash string, test func(p *tab)) {
	for name, start := range engines {
		t.Run(name, func(t *testing.T) {
			p := openTab(t, start(t), hash)
			p.waitUntil(isRendered)
			test(p)
		})
	}
}

func (p *tab) assertHash(expected string) {
	p.Helper()
	p.assert(fmt.Sprintf("location.hash === %q", expected))
}

func (p *tab) reload() {
	p.run(chromedp.Reload())
	p.waitUntil(isRendered)
}

// interceptNextCall routes the page's next engine call, by HTTP or to the worker, through the JavaScript
// function hook, which receives a function that sends the call.
func (p *tab) interceptNextCall(hook string) {
	p.execute(`const hook = ` + hook + `;
		for (const [owner, name] of [[window, "fetch"], [Worker.prototype, "postMessage"]]) {
			const original = owner[name];
			owner[name] = function (...args) {
				owner[name] = original;
				return hook(() => original.apply(this, args));
			};
		}`)
}

func TestSpiralsAreSolved(t *testing.T) {
	runPlaygroundTest(t, "", func(p *tab) {
		p.assert(`get("data-spirals").checked && document.querySelectorAll(".inputs [aria-pressed=true]").length === 2`)
		initialAccuracy := p.getText("test-accuracy")
		p.selectOption("speed", "1000")
		p.click("#play")
		p.waitUntil(`number("test-accuracy") >= 98 || number("epoch") > 3000`)
		p.assert(`number("epoch") <= 3000`)
		p.click("#reset")
		p.waitUntil(fmt.Sprintf(`text("epoch") === "0" && text("test-accuracy") === %q`, initialAccuracy))
		p.click("#step")
		p.waitUntil(`text("epoch") === "1"`)
	})
}

func TestLessonsGoFromThePerceptronToXOR(t *testing.T) {
	runPlaygroundTest(t, "", func(p *tab) {
		startLesson := func(button, title string) {
			p.click(button)
			p.waitForText("lesson-title", title)
			p.selectOption("speed", "1000")
			p.click("#play")
		}
		startLesson("#lesson-1", "finds a line")
		p.waitForText("status", "found a line")

		startLesson("#next-lesson", "fails on XOR")
		p.waitForText("status", "found no line")
		p.click("#input-xy") // Training must resume without Play.
		p.waitForText("status", "found a line")
		p.assert(`number("train-accuracy") === 100`)
		p.reload()
		p.assert(`text("lesson-title").includes("fails on XOR") && get("input-xy").ariaPressed === "true"`)

		startLesson("#next-lesson", "solves XOR")
		p.waitUntil(`number("epoch") > 100`)
		p.assert(`number("train-accuracy") < 80`)
		p.click("#layer-add")
		p.waitUntil(`number("train-accuracy") >= 99 || number("epoch") > 3000`)
		p.assert(`number("train-accuracy") >= 99`)
	})
}

func TestInvalidAddressGivesAPlainMessage(t *testing.T) {
	runPlaygroundTest(t, "#data=moons&noise=5.5", func(p *tab) {
		p.assert(`text("status") === "The address has noise=5.5, but noise must be an integer from 0 to 100. The default is used instead."`)
		p.assertHash("#data=moons")
		for _, field := range []string{
			"data=cats", "train=0", "added=9_0_1", "seed=-1", "inputs=", "layers=9", "layers=2step", "cuts=7_0_0", "written=0_0_0_1e39",
			"optimizer=perceptron&data=three", "rate=0", "batch=1.5", "penalty=l3", "lesson=99",
		} {
			p.execute(fmt.Sprintf("location.hash = %q", field))
			p.waitForText("status", "The address has "+strings.Split(field, "&")[0]+",")
			p.click("#step")
			p.waitUntil(`text("epoch") === "1"`)
			p.click("#reset")
			p.waitUntil(`text("epoch") === "0"`)
		}
	})
}

func TestKeyboardEditsAreKeptInTheAddress(t *testing.T) {
	runPlaygroundTest(t, "#data=circles&layers=2", func(p *tab) {
		p.press("layer-add", kb.Enter)
		p.press("width-0-add", kb.Enter+kb.Enter)
		p.press("neuron-0-1", kb.Enter)
		p.selectOption("neuron-activation", "relu")
		p.press("weight-0", "-2.5")
		p.press("cut-1", " "+kb.Escape)
		p.click("#tools label:last-child")
		p.press("plane", kb.ArrowRight+kb.ArrowRight+kb.ArrowUp+kb.Enter)
		const hash = "#data=circles&added=0.5_0.25_1&layers=1tanh_1relu_2tanh,2tanh&cuts=0_1_1&written=0_1_0_-2.5"
		p.assertHash(hash)

		p = openTab(p.TB, p.baseURL, hash)
		p.waitUntil(isRendered)
		p.press("plane", kb.ArrowRight+kb.ArrowRight+kb.ArrowUp+kb.Enter)
		p.waitForText("trace", "a2x0.5-2.5-1.25bias0-1.25relu0") // a2 reads x by the written weight, and not y.
	})
}

func TestEditsSurviveChangesOfShapeAndBackUndoesAChange(t *testing.T) {
	const hash = "#data=circles&layers=2tanh&cuts=0_1_1,1_0_0&written=0_0_1_1.5"
	runPlaygroundTest(t, "#data=circles&layers=2&cuts=1_0_0", func(p *tab) {
		p.press("neuron-0-1", kb.Enter)
		p.press("cut-1", " "+kb.Escape)
		p.press("neuron-0-0", kb.Enter)
		p.press("weight-1", "1.5"+kb.Escape)
		p.assertHash(hash)

		p.click("#input-x") // y becomes source 0.
		p.assertHash("#data=circles&inputs=y&layers=2tanh&cuts=0_1_0,1_0_0&written=0_0_0_1.5")
		p.click("#input-x")
		p.click("#layer-add")
		p.click("#layer-remove")
		p.assertHash(hash)
		p.press("optimizer", strings.Repeat(kb.ArrowDown, 6))
		p.assertHash("#data=circles&layers=&optimizer=perceptron")
		p.press("optimizer", strings.Repeat(kb.ArrowUp, 6))
		p.assertHash(hash)

		p.click("#step")
		p.waitUntil(`text("epoch") === "1"`)
		trainedLoss := p.getText("train-loss")
		p.click("#width-0-remove")
		p.waitUntil(`text("epoch") === "0"`)
		p.execute("history.back()")
		p.waitUntil(fmt.Sprintf(`text("epoch") === "1" && text("train-loss") === %q`, trainedLoss))
		p.assertHash(hash)
	})
}

func TestWeightTypedAfterTrainingIsKept(t *testing.T) {
	runPlaygroundTest(t, "#data=circles&layers=2", func(p *tab) {
		p.click("#step")
		p.waitUntil(`text("epoch") === "1"`)
		lossBefore := p.getText("train-loss")
		p.press("neuron-0-1", kb.Enter)
		p.press("weight-0", "-25")
		p.waitUntil(fmt.Sprintf(`text("train-loss") !== %q`, lossBefore))
		p.assertHash("#data=circles&layers=2tanh&written=0_1_0_-25")
		p.assert(`text("epoch") === "1" && get("trained-note").checkVisibility() && text("sharing-note").includes("not the trained weights")`)
		p.execute("history.back()") // undoes all the keys
		p.waitUntil(fmt.Sprintf(`text("train-loss") === %q`, lossBefore))
		p.assertHash("#data=circles&layers=2tanh")
	})
}

func TestLateFrameDoesNotOverwriteATypedWeight(t *testing.T) {
	runPlaygroundTest(t, "#data=circles&layers=2", func(p *tab) {
		for neuron, prefix := range []string{"", "-", "-2"} {
			p.interceptNextCall(`(send) => new Promise((resolve) => (window.release = resolve)).then(send)`)
			p.press("width-0-add", kb.Enter)
			p.press(fmt.Sprint("neuron-0-", neuron), kb.Enter)
			p.press("weight-0", prefix)
			p.execute("release()")
			p.waitUntil(`get("weight-1").value`)
			p.run(chromedp.KeyEvent(strings.TrimPrefix("-2.5", prefix)))
			p.assert(fmt.Sprintf(`location.hash.endsWith("0_%d_0_-2.5")`, neuron))
		}
	})
}

func TestPrintedFormulasGiveThePrintedWeights(t *testing.T) {
	// The largest difference between a printed new weight and the printed formulas' result.
	const computeMaxError = `((section) => {
		const formulas = [...section.querySelectorAll("p")].map((p) => p.textContent.replace("new weight", "result")).filter((line) => line.includes(" = "));
		const compute = new Function("delta", "input", "weight", "abs", "sign", formulas.map((line) => "const " + line).join(";") + "; return result");
		const rows = [...section.querySelectorAll("tbody tr")].map((row) => [...row.cells].map((cell) => cell.textContent)).filter((cells) => cells[1] !== "bias");
		return Math.max(...rows.map(([, , delta, input, , weight, printed]) => Math.abs(compute(+delta, +input, +weight, Math.abs, Math.sign) - printed)));
	})([...document.querySelectorAll("#trace details")].find((section) => section.textContent.startsWith("One step")))`
	runPlaygroundTest(t, "", func(p *tab) {
		for settings, expected := range map[string]string{
			"optimizer=sgd&penalty=l1": "sign(weight)", "optimizer=nesterov&penalty=l2": "(1 + 0.9)", "optimizer=lbfgs&penalty=l2": "L-BFGS", "penalty=l2": "abs(g)",
		} {
			p.execute(fmt.Sprintf(`location.hash = "layers=2,4&rate=0.3&strength=0.1&%s"`, settings))
			p.waitUntil(`!get("trace").hidden || (get("plane").click(), false)`)
			p.waitForText("trace", expected)
			if maxError := p.evaluate[float64](computeMaxError); maxError < 0 || maxError > 1e-3 {
				p.Errorf("%s: the formulas differ from the table by %g", settings, maxError)
			}
		}
		p.click("#trace .sum summary")
		p.assert(`document.querySelector("#trace .sum").innerText.match(/\*/g).length === 4`)
	})
}

func TestFailedRequestDoesNotLeaveStalePoints(t *testing.T) {
	runPlaygroundTest(t, "#data=blobs&noise=0&layers=2", func(p *tab) {
		p.interceptNextCall(`() => { throw new Error("simulated failure"); }`)
		p.click("label:has(#data-circles)")
		p.waitForText("status", "simulated failure")
		p.click("#play")
		p.waitUntil(`number("epoch") > 0 && !text("status")`)
		// Only the circles have a point near (-2, 2).
		p.press("plane", strings.Repeat(kb.ArrowLeft+kb.ArrowUp, 8)+kb.Enter)
		p.waitForText("trace", "The point")
		var x, y float64
		testutil.Must(fmt.Sscanf(p.getText("trace"), "The point (%g, %g)", &x, &y))
		if math.Hypot(x+2, y-2) > 0.6 {
			p.Errorf("the nearest point to (-2, 2) is (%g, %g)", x, y)
		}
	})
}

func TestPhoneShowsErrorsResultsAndLessonTitles(t *testing.T) {
	runPlaygroundTest(t, "#data=surface&layers=8identity,8identity&optimizer=sgd", func(p *tab) {
		p.usePhoneViewport()
		p.press("plane", kb.Enter)
		p.waitUntil(`text("trace") && isInView(document.querySelector("#trace h2"))`)
		p.execute(`document.querySelectorAll("#trace details").forEach((details) => (details.open = true))`)
		p.assert(`[...document.querySelectorAll("#trace .scroller"), document.documentElement].every((element) => element.scrollWidth <= element.clientWidth)`)

		p.selectOption("rate", "3")
		p.execute(`get("rate").scrollIntoView(); get("play").click()`)
		p.waitForText("status", "Training diverged")
		p.assert(`scrollY > 500 && isInView(get("status")) && isInView(get("play"))`)

		p.click("#lesson-1")
		for lesson := 2; lesson <= 4; lesson++ {
			p.click("#next-lesson")
			p.assert(fmt.Sprintf(`text("lesson-title").startsWith("%d.") && isInView(get("lesson-title")) && isInView(get("lesson-%[1]d"))`, lesson))
		}
	})
}

func TestKeyboardFocusShowsABoundaryAndReturnsFromPanels(t *testing.T) {
	runPlaygroundTest(t, "#layers=2&lesson=7", func(p *tab) {
		p.press("activation-0", kb.Tab)
		p.assert(`document.activeElement.id === "neuron-0-0" && text("plane-title") === "Neuron a1"`)
		p.run(chromedp.KeyEvent(kb.Enter))
		p.press("close-inspector", kb.Enter)
		p.assert(`document.activeElement.id === "neuron-0-0" && !get("inspector").open`)
		p.press("plane", kb.Enter)
		p.assert(`text("plane-title") === "Output"`)
		p.press("close-trace", kb.Enter)
		p.assert(`document.activeElement.id === "plane" && get("trace").hidden`)
		p.press("next-lesson", kb.Enter)
		p.assert(`document.activeElement.id === "lesson-7" && get("lesson").hidden`)
	})
}

func TestOwnPointsToAModelThatPredicts(t *testing.T) {
	path := writeFile(t, "<b>birds.csv", generateRows("mass,wing,age,kind", 200, func(i int) string {
		mass, wing := 3000+i*37%101*20, 180+float64(i*53%97)/2
		return fmt.Sprintf("%d,%g,%d,%s", mass, wing, i%11, []string{"<i>a", "b", "c", "d"}[mass/4000*2+int(wing/204)])
	}))
	runPlaygroundTest(t, "#layers=8&train=100&speed=1000", func(p *tab) {
		p.dropFile("names.csv", "a,b\nx,y\nz,w\n")
		p.waitForText("status", "expected two")
		p.chooseFile("points-file", path)
		p.waitForText("tools", "Add <i>a")
		p.selectOption("column-x", "wing")
		p.waitUntil(`get("column-y").value === "mass"`)
		p.reload()
		p.assert(`text("points-file-name") === "<b>birds.csv" && text("sharing-note").includes("not your file's points")`)
		p.click("#play")
		p.waitUntil(`number("train-accuracy") >= 95`)
		p.click("#play")

		model := p.download("download-network", ".lamina")
		correctCount := 0
		for _, row := range parseCSV(runLamina("predict", model, path, "--keep", "kind"))[1:] {
			if row[0] == row[1] {
				correctCount++
			}
		}
		p.waitUntil(`text("train-accuracy") === "` + strconv.FormatFloat(float64(correctCount)/2, 'f', 1, 64) + `%"`)
		if points := parseCSV(readFile(p.download("download-points", ".csv"))); len(points) != 201 || strings.Join(points[0], ",") != "wing,mass,kind" {
			p.Errorf("the points file has %d lines, and the header %q", len(points), points[0])
		}
	})
}

// BenchmarkPlayground plays the spirals for five seconds from each of several seeds, and counts the
// frames in which the page shows newly trained weights.
func BenchmarkPlayground(b *testing.B) {
	const measure = `new Promise((resolve) => {
		const [start, result] = [performance.now(), { frameCount: 0, solvedSeconds: 0 }];
		const observer = new MutationObserver(() => {
			result.frameCount++;
			if (number("test-accuracy") >= 98) result.solvedSeconds ||= (performance.now() - start) / 1000;
		});
		observer.observe(get("epoch"), { childList: true });
		get("play").click();
		setTimeout(() => {
			observer.disconnect();
			resolve({ ...result, seconds: (performance.now() - start) / 1000 });
		}, 5000);
	})`
	for name, start := range engines {
		for _, layers := range []string{"8,8,6", "8,8,8,8,8,8"} {
			b.Run(name+"/"+layers, func(b *testing.B) {
				p := openTab(b, start(b), "")
				var frameCount, seconds, slowest, unsolvedCount float64
				for seed := 1; b.Loop(); seed++ {
					p.execute(fmt.Sprintf(`location.hash = "layers=%s&seed=%d&sample=%[2]d"`, layers, seed))
					p.waitUntil(isRendered + ` && text("epoch") === "0"`)
					result := p.evaluate[map[string]float64](measure)
					frameCount, seconds, slowest = frameCount+result["frameCount"], seconds+result["seconds"], max(slowest, result["solvedSeconds"])
					if result["solvedSeconds"] == 0 {
						unsolvedCount++
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(frameCount/seconds, "frames/s")
				b.ReportMetric(slowest, "slowest-s-to-98%")
				b.ReportMetric(unsolvedCount, "unsolved")
			})
		}
	}
}
