package main

func distances(f *function) {
	forEachColumnSpan(f, func(c columns) {
		query, weights, limits := f.arg("Query"), f.arg("Weights"), f.arg("Limits")
		sum := c.sum([]string{"Points"}, func(r rows, total vec) vec {
			difference := c.load(r["Points"]).sub(f.loadAndAdvance(query))
			return difference.mul(difference).min(f.loadAndAdvance(limits)).mulAdd(f.loadAndAdvance(weights), total)
		})
		c.store(f.arg("Out"), sum.apply(opSqrt).mul(f.loadScalar("Factor")))
	})
}
