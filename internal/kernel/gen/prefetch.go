package main

func prefetchSpan(f *function) {
	line, remaining := f.arg("start"), f.arg("size")
	f.while(remaining, greater, 0, func() {
		f.prefetch(at(line))
		f.addInt(line, 64)
		f.addInt(remaining, -64)
	})
}

// prefetchRowsForWrite prefetches the lines that kernel.WritePrefetch assigns to some rows.
func prefetchRowsForWrite(f *function, first *value, rows int) {
	field := func(index int, name string) *value {
		v, where := f.newValue(integer), f.field("WritePrefetch")
		where.field += "+prefetchRange_" + name + []string{"", "+prefetchRange__size"}[index]
		f.loadInt(v, where)
		return v
	}
	f.when(field(0, "step"), greater, 0, func() {
		for index := range 2 {
			remaining := field(index, "step")
			line := f.variable(remaining)
			f.mulInt(line, first)
			f.addInt(line, field(index, "start"))
			f.mulInt(remaining, rows)
			f.while(remaining, greater, 0, func() {
				f.prefetchForWrite(line)
				f.addInt(line, 64)
				f.addInt(remaining, -64)
			})
		}
	})
}
