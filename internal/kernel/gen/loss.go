package main

// lossOperands gives a loss its operands, each loaded only if asked for. They are named
// as in kernel.Loss, and ClassTarget is the output's element of a one-hot target.
type lossOperands struct {
	f    *function
	load func(name string) vec
}

func (s lossOperands) residual() vec { return s.load("Out").sub(s.load("Target")) }

func (s lossOperands) squared(d vec) (loss, delta vec) {
	return d.mul(d), d.add(d).mul(s.load("Derivative"))
}

// lossFormula returns the loss of one output, and its gradient with respect to the pre-activation.
type lossFormula func(s lossOperands) (loss, delta vec)

var losses = map[string]lossFormula{
	"Squared":      func(s lossOperands) (vec, vec) { return s.squared(s.residual()) },
	"SquaredClass": func(s lossOperands) (vec, vec) { return s.squared(s.load("Out").sub(s.load("ClassTarget"))) },
	"Huber": func(s lossOperands) (vec, vec) {
		d, limit := s.residual(), s.load("Param")
		clamped := d.clamp(limit.neg(), limit)
		return clamped.mulAdd(-0.5, d).mul(clamped), clamped.mul(s.load("Derivative"))
	},
	"Quantile": func(s lossOperands) (vec, vec) {
		d, q := s.residual(), s.load("Param")
		side := s.f.ifLess(d, 0, q.neg(), s.f.ifLess(0, d, q.subFrom(1), 0))
		return side.mul(d), side.mul(s.load("Derivative"))
	},
	"Poisson": func(s lossOperands) (vec, vec) {
		y, t := s.load("Out").max(1e-8), s.load("Target")
		return y.sub(t.mul(y.log())), t.div(y).subFrom(1).mul(s.load("Derivative"))
	},
	"PoissonExp": func(s lossOperands) (vec, vec) {
		return s.load("Out").sub(s.load("Target").mul(s.load("PreActivations"))), s.residual()
	},
	"Logistic": func(s lossOperands) (vec, vec) {
		z := s.load("PreActivations")
		y, _ := z.softplus()
		return y.sub(s.load("Target").mul(z)), s.residual()
	},
	"CrossEntropy": func(s lossOperands) (vec, vec) {
		t := s.load("ClassTarget")
		return s.load("LogSumExp").sub(s.load("PreActivations")).mul(t), s.load("Out").sub(t)
	},
}

func lossKernel(formula lossFormula) func(*function) {
	return func(f *function) {
		f.forEachSpan("Cols", []int{1}, func(s span) {
			weight, rowLoss, row := s.load(f.arg("Weight")), s.load(f.arg("RowLoss")), f.zeros(1)
			f.forEachRow("Rows", []string{"Delta", "Derivative", "Out", "PreActivations"}, func(r rows) {
				loss, delta := formula(lossOperands{f, func(name string) vec {
					switch {
					case r[name] != nil:
						return s.load(r[name])
					case name == "Param":
						return f.loadScalar(name)
					case name == "ClassTarget":
						return f.ifLess(s.load(f.arg("Target")).sub(row).abs(), 0.5, f.loadScalar("onValue"), f.loadScalar("offValue"))
					}
					return s.load(f.arg(name))
				}})
				s.store(r["Delta"], delta.mul(weight))
				rowLoss.set(loss.mulAdd(weight, rowLoss))
				row.set(row.add(1))
			})
			s.store(f.arg("RowLoss"), rowLoss)
		})
	}
}
