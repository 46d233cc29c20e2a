//go:build gpu

package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/nvrtc"
)

// usage is what a rollout kernel's machine code takes.
type usage struct {
	registers, length int
	perStep           int     // instructions, for a kernel without networks
	multiplyAdds      float64 // their share of the loops that multiply matrices
	spills, doubles   int     // bytes of local memory, and float64 instructions in the loops that matter
}

// sineTable is a symbol of kernels with a sine or a cosine. Those of huge angles, alone, take some
// local memory and float64.
const sineTable, sineStackBytes = "__cudart_i2opi_f", 32

func (u usage) fault() error {
	switch {
	case u.spills > 0:
		return fmt.Errorf("a float32 rollout spills: it takes %d bytes of local memory", u.spills)
	case u.doubles > 0:
		return fmt.Errorf("a float32 rollout has %d float64 instructions in its loops", u.doubles)
	default:
		return nil
	}
}

var (
	instructionLine = regexp.MustCompile(`(?m)^\s+/\*([0-9a-f]+)\*/\s+(@\S+ )?(\S+)([^;]*?)(0x[0-9a-f]+)? *;`)
	resources       = regexp.MustCompile(`REG:(\d+) STACK:(\d+)`)
	sharedLoad      = regexp.MustCompile(`^LDS\b`)
	sharedStore     = regexp.MustCompile(`^STS\b`)
	multiplyAdd     = regexp.MustCompile(`^FFMA\b`)
	float64Op       = regexp.MustCompile(`^D(ADD|MUL|FMA|SETP|MNMX)\b|\.F64\b`)
)

func inspect(compiler *nvrtc.Compiler, source string) (u usage, err error) {
	if strings.Contains(source, "STEP_COPIES") {
		// This symbol's size tells how many steps one turn of the loop runs.
		source += "\n__device__ char step_copies[STEP_COPIES];\n"
	}
	cubin, err := compiler.Cached(source)
	if err != nil {
		return u, err
	}
	sizes, err := symbolSizes(cubin)
	if err != nil {
		return u, err
	}
	listing, err := disassemble(cubin)
	if err != nil {
		return u, err
	}
	code, taken := parse(listing), resources.FindStringSubmatch(listing)
	if len(code) == 0 || taken == nil {
		return u, fmt.Errorf("cuobjdump printed no kernel: %.200s", listing)
	}
	u.length = len(code)
	u.registers, _ = strconv.Atoi(taken[1]) // the pattern admits only digits
	u.spills, _ = strconv.Atoi(taken[2])
	hasSine := sizes[sineTable] > 0
	if hasSine {
		u.spills -= sineStackBytes
	}
	products := productLoops(code)
	u.multiplyAdds, u.doubles = float64(count(products, multiplyAdd))/float64(len(products)), count(products, float64Op)
	if copies := sizes["step_copies"]; copies > 0 {
		loop := longestLoop(code)
		if u.perStep = int(math.Round(executed(loop) / float64(copies))); !hasSine {
			u.doubles = count(loop, float64Op)
		}
	}
	return u, nil
}

type instruction struct {
	op          string
	conditional bool
	jump        int // from a branch to its target, in instructions
}

func parse(listing string) (code []instruction) {
	const instructionBytes = 16
	for _, match := range instructionLine.FindAllStringSubmatch(listing, -1) {
		guard, op, operands := match[2], match[3], match[4]
		in := instruction{op: op, conditional: guard != "" || strings.Contains(operands, ",")}
		if strings.HasPrefix(op, "BRA") {
			address, _ := strconv.ParseInt(match[1], 16, 64) // the pattern admits only hexadecimal
			target, _ := strconv.ParseInt(match[5], 0, 64)
			in.jump = int(target-address) / instructionBytes
		}
		code = append(code, in)
	}
	return code
}

func count(code []instruction, op *regexp.Regexp) (n int) {
	for _, in := range code {
		if op.MatchString(in.op) {
			n++
		}
	}
	return n
}

// longestLoop is the longest run of instructions whose last branches back to its first.
func longestLoop(code []instruction) (loop []instruction) {
	for last, in := range code {
		if in.jump < 0 && 1-in.jump > len(loop) {
			loop = code[last+in.jump : last+1]
		}
	}
	return loop
}

// productLoops joins the innermost loops that multiply what they read from shared memory. One that
// also writes there is the loop over a thin layer's tiles, with its product unrolled.
func productLoops(code []instruction) (joined []instruction) {
	for last, in := range code {
		if in.jump >= 0 {
			continue
		}
		loop := code[last+in.jump : last+1]
		if outer := slices.ContainsFunc(loop[:len(loop)-1], func(in instruction) bool { return in.jump < 0 }); outer {
			continue
		}
		if count(loop, sharedLoad) > 0 && count(loop, multiplyAdd) > 0 && count(loop, sharedStore) == 0 {
			joined = append(joined, loop...)
		}
	}
	return joined
}

// executed is the mean length of a turn of the loop. A branch inside it is taken half the time,
// as those between the phases of the draws are.
func executed(loop []instruction) (total float64) {
	arriving, share := make([]float64, len(loop)), 1.0
	for i, in := range loop {
		share += arriving[i]
		total += share
		if in.jump > 0 && i+in.jump < len(loop) {
			taken := share
			if in.conditional {
				taken /= 2
			}
			arriving[i+in.jump] += taken
			share -= taken
		}
	}
	return total
}

func symbolSizes(cubin []byte) (map[string]uint64, error) {
	const versionAt = 20 // CUDA 12 keeps its own version there, which package elf refuses
	plain := slices.Clone(cubin)
	plain[versionAt] = byte(elf.EV_CURRENT)
	file, err := elf.NewFile(bytes.NewReader(plain))
	if err != nil {
		return nil, err
	}
	symbols, err := file.Symbols()
	sizes := map[string]uint64{}
	for _, s := range symbols {
		sizes[s.Name] = s.Size
	}
	return sizes, err
}

func disassemble(cubin []byte) (string, error) {
	file, err := os.CreateTemp("", "*.cubin")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(cubin)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	listing, err := exec.Command("cuobjdump", "--dump-resource-usage", "--dump-sass", file.Name()).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("cuobjdump: %w: %.200s", err, listing)
	}
	return string(listing), nil
}
