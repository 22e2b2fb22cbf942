package main

import "math"

// optimizerOperands gives an optimizer its operands, named as in kernel.Settings and kernel.Update.
type optimizerOperands struct {
	setting, load func(name string) vec
	store         func(name string, x vec)
}

func settingAt(settings *value, name string) address {
	return address{base: settings, field: "Settings_" + name}
}

// setting is a name, and the value at which it has no effect.
type setting struct {
	name    string
	neutral float32
}

// isAnyActive returns an integer that is zero only if all the settings are neutral.
func isAnyActive(f *function, settings *value, all ...setting) *value {
	found := f.variable(0)
	for _, s := range all {
		bits := f.newValue(integer)
		f.loadUint32(bits, settingAt(settings, s.name))
		f.when(bits, unequal, f.variable(int(math.Float32bits(s.neutral))), func() { f.setInt(found, 1) })
	}
	return found
}

// updateMoment sets a moment to keep*moment + x, and returns it.
func (s optimizerOperands) updateMoment(moment, keep string, x vec) vec {
	next := s.load(moment).mulAdd(s.setting(keep), x)
	s.store(moment, next)
	return next
}

// updateDenominator updates the second moment, and returns its root plus epsilon.
func (s optimizerOperands) updateDenominator(g vec) vec {
	return s.updateMoment("SecondMoment", "Beta2", g.mul(s.setting("Gain2")).mul(g)).apply(opSqrt).add(s.setting("Epsilon"))
}

// optimizerFormula updates the moments, and returns the direction of the step for gradient g.
type optimizerFormula func(s optimizerOperands, g vec) vec

var optimizers = map[string]optimizerFormula{
	"SGD": func(_ optimizerOperands, g vec) vec { return g },
	"Momentum": func(s optimizerOperands, g vec) vec {
		return s.updateMoment("FirstMoment", "Beta1", g).mulAdd(s.setting("Gain2"), g.mul(s.setting("Gain1")))
	},
	"RMSProp": func(s optimizerOperands, g vec) vec {
		return s.updateMoment("FirstMoment", "Beta1", g.div(s.updateDenominator(g)))
	},
	"Adam": func(s optimizerOperands, g vec) vec {
		return s.updateMoment("FirstMoment", "Beta1", g.mul(s.setting("Gain1"))).div(s.updateDenominator(g))
	},
}

// penalty returns the gradient of the L1 and L2 penalties on w.
func (s optimizerOperands) penalty(w vec) vec {
	f, l1 := w[0].f, s.setting("L1")
	return w.mulAdd(s.setting("L2"), f.ifLess(w, 0, l1.neg(), f.ifLess(0, w, l1, 0)))
}

// descend returns w after a step against a direction, with weight decay.
func (s optimizerOperands) descend(w, direction vec) vec {
	return direction.mulAdd(s.setting("Rate").neg(), w.mul(s.setting("DecayFactor")))
}

// updateAverage moves the averaged weights toward w.
func (s optimizerOperands) updateAverage(w vec) {
	average := s.load("Average")
	s.store("Average", w.sub(average).mulAdd(s.setting("AverageRate"), average))
}

func update(direction optimizerFormula) func(*function) {
	return func(f *function) {
		arrays, r := []string{"Weights", "Gradient", "FirstMoment", "SecondMoment", "Average"}, rows{}
		for _, name := range arrays {
			r[name] = f.arg(name)
		}
		settings := f.arg("Settings")
		adjusts := isAnyActive(f, settings, setting{"Scale", 1}, setting{"L1", 0}, setting{"L2", 0})
		averages := isAnyActive(f, settings, setting{"AverageRate", 0})
		row := func(columns span) {
			s := optimizerOperands{
				setting: func(name string) vec { return f.splat(settingAt(settings, name)) },
				load:    func(name string) vec { return columns.load(r[name]) },
				store:   func(name string, x vec) { columns.store(r[name], x) },
			}
			w, g := s.load("Weights"), s.load("Gradient")
			f.when(adjusts, unequal, 0, func() {
				penalty := s.penalty(w)
				g.set(g.mulAdd(s.setting("Scale"), penalty))
			})
			w = s.descend(w, direction(s, g))
			s.store("Weights", w)
			f.when(averages, unequal, 0, func() { s.updateAverage(w) })
		}
		f.withFlushToZero(func() {
			f.repeat(f.arg("Rows"), func() {
				f.forEachSpan("Cols", longRows, row)
				for _, name := range arrays {
					f.advance(r[name], "Stride")
				}
			})
		})
	}
}
