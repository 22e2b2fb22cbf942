//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func listAssemblyBackends() (list []*Backend) {
	x := &cpu.X86
	if !x.HasBMI1 {
		return nil
	}
	if x.HasAVX512F && x.HasAVX512VL && x.HasAVX512DQ && x.HasAVX512BW {
		// CPUs with AMX do their fast bfloat16 work in that unit, not in this instruction.
		list = append(list, &Backend{Name: "avx512", Lanes: 16, BF16: x.HasAVX512BF16, FastBF16: x.HasAVX512BF16 && !x.HasAMXBF16, code: &avx512Code})
	}
	if x.HasAVX2 && x.HasFMA {
		list = append(list, &Backend{Name: "avx2", Lanes: 8, Int16: true, code: &avx2Code})
	}
	if len(list) == 2 {
		list[0].halfWidth = list[1]
	}
	return list
}
