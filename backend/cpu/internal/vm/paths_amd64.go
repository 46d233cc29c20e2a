package vm

import (
	"golang.org/x/sys/cpu"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// The assembly fills these.
var avx512Handlers32, avx512Handlers32x4, avx512Handlers32x7, avx512Handlers64, avx2Handlers32, avx2Handlers64 handlers

//go:noescape
func avx512Multiply(block, left, right *float64, lanes, leftRow, leftLane, rightLane int)

//go:noescape
func avx2Multiply(block, left, right *float64, lanes, leftRow, leftLane, rightLane int)

func vectorPaths() (paths []*Path) {
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		paths = append(paths, &Path{"avx512", code.AVX512, avx512Multiply, &avx512Handlers32, &avx512Handlers64, []*handlers{&avx512Handlers32x4, &avx512Handlers32x7}})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		paths = append(paths, &Path{"avx2", code.AVX2, avx2Multiply, &avx2Handlers32, &avx2Handlers64, nil})
	}
	return paths
}
