//go:build gpu

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/nvrtc"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// Twenty steps a turn make the loop's own few instructions round away.
const loopSource = `constexpr int STEP_COPIES = 20;
extern "C" __global__ void rollout(float *data, int turns) {
  float x = data[threadIdx.x], table[64] = {};
#pragma unroll 1
  for (int t = 0; t < turns; t++) {
#pragma unroll
    for (int i = 0; i < STEP_COPIES; i++) { %s; }
  }
  data[threadIdx.x] = x + table[0];
}`

func TestInspectCountsAndFindsFaults(t *testing.T) {
	testtool.Path(t, "cuobjdump")
	compiler, err := nvrtc.Open(newestCUDA, 90)
	if err != nil {
		testtool.Missing(t, err.Error())
	}
	for step, want := range map[string]string{
		"x = x * x + 0.3f; x = x * x - 0.7f": "",
		"x = x * 0.3 + 0.1":                  "float64",
		"x = table[int(x) & 63] += x + 1":    "spills",
		"x = table[int(x) & 63] += sinf(x)":  "spills",
	} {
		u, err := inspect(compiler, fmt.Sprintf(loopSource, step))
		if err != nil {
			t.Fatal(err)
		}
		if want == "" && (u.fault() != nil || u.perStep != 2 || u.registers == 0) || !strings.Contains(fmt.Sprint(u.fault()), want) {
			t.Errorf("%s: got %+v and the fault %v", step, u, u.fault())
		}
	}
}

func TestOnlyInnermostProductsAreJoined(t *testing.T) {
	const listing = `
  /*0000*/      FFMA R1, R1, R1, R1 ;
  /*0010*/      LDS.128 R4, [R2] ;
  /*0020*/      FFMA R1, R4, R1, R1 ;
  /*0030*/  @P0 BRA 0x10 ;
  /*0040*/      LDS R4, [R2] ;
  /*0050*/  @P0 BRA 0x40 ;
  /*0060*/  @P1 BRA 0x0 ;`
	if got := productLoops(parse(listing)); len(got) != 3 || count(got, multiplyAdd) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestBranchesOfALoopAreAveraged(t *testing.T) {
	const listing = `
  /*0000*/      MOV R1, 0x10 ;
  /*0010*/  @P0 BRA 0x40 ;
  /*0020*/      FADD R1, R1, R1 ;
  /*0030*/      BRA 0x50 ;
  /*0040*/      FMUL R1, R1, R1 ;
  /*0050*/  @P1 BRA 0x70 ;
  /*0060*/ @!P2 BRA 0x10 ;
  /*0070*/      BRA 0x70;`
	if got := executed(longestLoop(parse(listing))); got != 4.5 {
		t.Errorf("a turn of 5 or 4 instructions averages %v", got)
	}
}
