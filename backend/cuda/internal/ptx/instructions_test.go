//go:build gpu

package main

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"unsafe"
)

func single(x float32) uint64 { return uint64(math.Float32bits(x)) }

var double = math.Float64bits

const cardNaN = 0x7fffffff

// Each answer follows from the PTX manual's definition. It is left in %p, %h, %r or %d, of 1, 16, 32 or 64 bits:
// whichever the last instruction names first. A constant in <> is a float32, and one in <<>> a float64.
var answers = []struct {
	code string
	want uint64
}{
	{"add.s32 %r, 2147483647, 1", 0x80000000},
	{"add.sat.s32 %r, 2147483647, 1", 0x7fffffff},
	{"sub.sat.s32 %r, -2147483647, 5", 0x80000000},
	{"sub.u16 %h, 1, 2", 0xffff},
	{"mul.lo.s64 %d, -3, 5", 1<<64 - 15},
	{"mul.hi.u32 %r, -1, -1", 0xfffffffe},
	{"mul.hi.s32 %r, -1, -1", 0},
	{"mul.hi.u64 %d, -1, 16", 15},
	{"mul.wide.s32 %d, -2, 2147483647", 1<<64 - 4294967294},
	{"mul.wide.u16 %r, 65535, 65535", 65535 * 65535},
	{"mad.lo.s32 %r, 3, 5, -1", 14},
	{"mad.hi.u32 %r, 0x80000000U, 6, 1", 4},
	{"mad.wide.u32 %d, -1, 2, 0x100000000", 0x2fffffffe},
	{"div.s32 %r, -7, 2", 1<<32 - 3},
	{"div.u32 %r, -7, 2", 0x7ffffffc},
	{"div.s64 %d, 0x8000000000000000, -1", 1 << 63},
	{"rem.s32 %r, -7, 4", 1<<32 - 3},
	{"abs.s32 %r, -7", 7},
	{"neg.s64 %d, 1", 1<<64 - 1},
	{"min.s32 %r, -1, 1", 0xffffffff},
	{"min.u32 %r, -1, 1", 1},
	{"max.s64 %d, -1, 1", 1},
	{"add.cc.u32 %r, -1, 1; addc.u32 %r, 5, 6", 12},
	{"add.cc.u32 %r, -1, 1; addc.cc.u32 %r, -1, 0; addc.u32 %r, 0, 0", 1},
	{"add.cc.u64 %d, -1, 0; addc.u64 %d, 5, 6", 11},
	{"sub.cc.u32 %r, 0, 1; subc.cc.u32 %r, 0, 0; subc.u32 %r, 9, 2", 6},
	{"mad.lo.cc.u32 %r, -1, 1, 1; madc.hi.u32 %r, -1, 4, 10", 14},
	{"mad.hi.cc.u32 %r, -1, -1, 2; madc.lo.cc.u32 %r, -1, 1, 0; madc.hi.cc.u32 %r, -1, -1, 1; madc.lo.u32 %r, 2, 3, 4", 11},

	{"and.b32 %r, 12, 10", 8},
	{"or.b16 %h, 12, 10", 14},
	{"xor.b64 %d, 12, 10", 6},
	{"not.b16 %h, 1", 0xfffe},
	{"shl.b32 %r, 1, 32", 0},
	{"shl.b64 %d, 1, 32", 1 << 32},
	{"shr.u32 %r, -1, 28", 15},
	{"shr.u32 %r, -1, 33", 0},
	{"shr.s32 %r, -16, 2", 1<<32 - 4},
	{"shr.s32 %r, -16, 64", 0xffffffff},
	{"shf.l.wrap.b32 %r, 0x12345678, 0x9abcdef0, 40", 0xbcdef012},
	{"shf.r.wrap.b32 %r, 0x12345678, 0x9abcdef0, 40", 0xf0123456},
	{"shf.l.clamp.b32 %r, 0x12345678, 0x9abcdef0, 40", 0x12345678},
	{"shf.r.clamp.b32 %r, 0x12345678, 0x9abcdef0, 40", 0x9abcdef0},
	{"popc.b64 %r, -2", 63},
	{"clz.b32 %r, 0", 32},
	{"clz.b64 %r, 5", 61},
	{"bfind.u32 %r, 0", 0xffffffff},
	{"bfind.shiftamt.u32 %r, 5", 29},
	{"brev.b32 %r, 6", 0x60000000},
	{"bfe.u32 %r, 0xabcd1234, 24, 16", 0xab},
	{"bfe.s32 %r, 0xabcd1234, 16, 8", 0xffffffcd},
	{"bfe.s32 %r, 0xabcd1234, 4, 8", 0x23},
	{"bfe.s32 %r, 0xabcd1234, 28, 8", 0xfffffffa},
	{"bfe.s32 %r, -1, 4, 0", 0},
	{"bfi.b32 %r, 0xfab, 0x11111111, 8, 8", 0x1111ab11},
	{"bfi.b64 %d, 7, 9, 32, 32", 7<<32 | 9},
	{"prmt.b32 %r, 0x33221100, 0x77665584, 0xc714", 0xff771184},

	{"mov.pred %p, -1; not.pred %p, %p", 0},
	{"xor.pred %p, -1, 1", 0},
	{"setp.lt.s32 %p, -1, 0", 1},
	{"setp.lt.u32 %p, -1, 0", 0},
	{"setp.ne.f32 %p, <NaN>, <1>", 0},
	{"setp.neu.f32 %p, <NaN>, <1>", 1},
	{"setp.ge.f64 %p, <<NaN>>, <<1>>", 0},
	{"setp.geu.f64 %p, <<NaN>>, <<1>>", 1},
	{"setp.ltu.f64 %p, <<1>>, <<1>>", 0},
	{"setp.eq.f32 %p, <1e-40>, <0>", 0},
	{"setp.eq.ftz.f32 %p, <1e-40>, <0>", 1},
	{"mov.pred %p, 1; setp.eq.and.s32 %p, 1, 1, !%p", 0},
	{"selp.f32 %r, 0fFFC00001, <2>, 1", 0xffc00001},
	{"selp.s32 %r, 1, -2, 0", 1<<32 - 2},
	{"mov.pred %p, 0; mov.u32 %r, 1; @%p add.u32 %r, %r, 2; @!%p add.u32 %r, %r, 4", 5},
	{"mov.u32 %r, 0; $L: add.u32 %r, %r, 3; setp.lt.u32 %p, %r, 10; @%p bra $L; mov.u32 %r, %r", 12},
	{"mov.u32 %r, 1; { .reg.b32 %r; mov.u32 %r, 2; } mov.u32 %r, %r", 1},

	{"add.f32 %r, <1>, <0x1p-30>", single(1)},
	{"add.rp.f32 %r, <1>, <0x1p-30>", single(1 + 0x1p-23)},
	{"add.rz.f64 %d, <<-1>>, <<0x1p-60>>", double(-1 + 0x1p-53)},
	{"sub.f64 %d, <<1>>, <<0x1p-60>>", double(1)},
	{"add.sat.f32 %r, <1>, <1>", single(1)},
	{"sub.f32 %r, <Inf>, <Inf>", cardNaN},
	{"mul.f32 %r, <0x1p-100>, <-0x1p-30>", single(-0x1p-130)},
	{"mul.ftz.f32 %r, <0x1p-100>, <-0x1p-30>", 0x80000000},
	{"mul.ftz.f32 %r, <0x1p-130>, <0x1p100>", 0},
	{"fma.rn.f32 %r, <2>, <3>, <5>", single(11)},
	{"fma.rn.f32 %r, <0x1.001p0>, <0x1.001p0>, <-1>", single(0x1p-11 + 0x1p-24)},
	{"fma.rm.f32 %r, <0x1p-20>, <-0x1p-20>, <1>", single(1 - 0x1p-24)},
	{"fma.rn.f64 %d, <<0x1.00000001p0>>, <<0x1.00000001p0>>, <<-1>>", double(0x1p-31 + 0x1p-64)},
	{"div.rn.f64 %d, <<1>>, <<3>>", double(1.0 / 3)},
	{"div.rz.f32 %r, <1>, <3>", 0x3eaaaaaa},
	{"div.approx.f32 %r, <0x1p127>, <0x1p127>", 0},
	{"sqrt.rn.f64 %d, <<2>>", double(math.Sqrt2)},
	{"sqrt.approx.ftz.f32 %r, <-1>", cardNaN},
	{"rsqrt.approx.f32 %r, <16>", single(0.25)},
	{"rcp.rn.f64 %d, <<3>>", 0x3fd5555555555555},
	{"rcp.approx.ftz.f64 %d, <<3>>", 0x3fd5555500000000},
	{"rcp.approx.ftz.f64 %d, <<-1e-310>>", double(math.Inf(-1))},
	{"ex2.approx.ftz.f32 %r, <-3>", single(0.125)},
	{"lg2.approx.f32 %r, <2>", single(1 + 0x1p-22)},
	{"neg.f64 %d, <<0>>", 1 << 63},
	{"abs.f32 %r, <-2>", single(2)},
	{"copysign.f32 %r, <-1>, <2>", single(-2)},
	{"copysign.f64 %d, <<1>>, <<-2>>", double(2)},
	{"min.f32 %r, <NaN>, <2>", single(2)},
	{"max.f64 %d, <<2>>, <<NaN>>", double(2)},
	{"min.f32 %r, <0>, <-0>", 0x80000000},
	{"max.f32 %r, <0>, <-0>", 0},
	{"min.NaN.ftz.f32 %r, <2>, <NaN>", cardNaN},
	{"max.NaN.ftz.f32 %r, <NaN>, <2>", cardNaN},
	{"max.NaN.ftz.f32 %r, <3>, <2>", single(3)},
	{"testp.finite.f64 %p, <<Inf>>", 0},

	{"cvt.s64.s32 %d, -2", 1<<64 - 2},
	{"cvt.u64.u32 %d, -2", 1<<32 - 2},
	{"cvt.s32.s8 %r, 0x180", 0xffffff80},
	{"cvt.sat.u8.s32 %r, 300", 255},
	{"cvt.rn.f32.u32 %r, -1", single(0x1p32)},
	{"cvt.rz.f32.u32 %r, -1", single(0x1p32 - 256)},
	{"cvt.rn.f64.s64 %d, -3", double(-3)},
	{"cvt.rn.f32.f64 %r, <<0.1>>", single(0.1)},
	{"cvt.rn.ftz.f32.f64 %r, <<1e-40>>", 0},
	{"cvt.ftz.f64.f32 %d, <1e-40>", 0},
	{"cvt.sat.f32.f32 %r, <NaN>", 0},
	{"cvt.rni.f32.f32 %r, <2.5>", single(2)},
	{"cvt.rmi.f64.f64 %d, <<-0.5>>", double(-1)},
	{"cvt.rpi.s32.f32 %r, <1.25>", 2},
	{"cvt.rzi.s32.f64 %r, <<-1.75>>", 0xffffffff},
	{"cvt.rzi.s32.f32 %r, <Inf>", 0x7fffffff},
	{"cvt.rzi.u32.f32 %r, <-5>", 0},
	{"cvt.rzi.u64.f64 %d, <<1e30>>", 1<<64 - 1},
	{"cvt.rzi.s32.f32 %r, <NaN>", 0},
	{"cvt.rzi.s64.f64 %d, <<NaN>>", 1 << 63},

	{"mov.b64 %d, {1, -2}", 0xfffffffe00000001},
	{"mov.b64 {_, %r}, 0x500000007", 5},
	{"ld.const.s8 %r, [table+1]", 0xffffffff},
	{"ld.const.u8 %r, [table+1]", 0xff},
	{"mov.u64 %d, table; add.u64 %d, %d, 4; ld.const.u16 %h, [%d+-2]", 0x0403},
	{"ld.global.nc.f32 %r, [half]", single(0.5)},
	{".local .align 4 .b8 unwritten[4]; ld.local.u32 %r, [unwritten]", 0xffffffff},
	{".local .align 16 .b8 four[16]; st.local.v4.u32 [four], {1, 2, 3, 4}; ld.local.v2.u64 {_, %d}, [four]", 4<<32 | 3},
	{"ld.shared.u32 %r, [fixed+4]", 0xffffffff},
	{"st.shared.u32 [fixed], 7; st.shared.u32 [dynamic], 8; mov.u64 %d, fixed; cvta.shared.u64 %d, %d; ld.u32 %r, [%d]", 7},
	{"cvta.shared.u64 %d, dynamic; st.u16 [%d+2], 9; cvta.to.shared.u64 %d, %d; cvt.u32.u64 %r, %d; ld.shared.u16 %h, [%r+2]", 9},
	{"mad.lo.u32 %r, %nctaid.x, 1000, %ntid.x", 3064},
}

const variables = `.const .align 2 .b8 table[4] = {1, 255, 3, 4};
.global .f32 half = 0f3F000000;
.shared .align 4 .b8 fixed[12];
.extern .shared .align 16 .b8 dynamic[];
`

var (
	floatConstant = regexp.MustCompile(`<<?[^<>]+>>?`)
	resultName    = regexp.MustCompile(`;(?: @\S+)?[^;%@]*%(\w)[^;]*$`)
)

func inHexadecimal(constant string) string {
	var x float64
	if _, err := fmt.Sscan(strings.Trim(constant, "<>"), &x); err != nil {
		panic(err)
	}
	if strings.HasPrefix(constant, "<<") {
		return fmt.Sprintf("0d%016X", double(x))
	}
	return fmt.Sprintf("0f%08X", single(float32(x)))
}

func TestInstructionsGiveTheManualsAnswers(t *testing.T) {
	stores := map[string]string{
		"p": "selp.u32 %r, 1, 0, %p; st.u32 [%at], %r", "h": "st.u16 [%at], %h", "r": "st.u32 [%at], %r", "d": "st.u64 [%at], %d",
	}
	module := preamble + variables + `.entry k(.param .u64 results) .maxntid 32, 2, 1 {
		.reg .pred %p; .reg .b16 %h; .reg .b32 %r; .reg .b64 %d, %at;
		ld.param.u64 %at, [results];`
	for _, a := range answers {
		code := floatConstant.ReplaceAllStringFunc(a.code, inHexadecimal)
		module += "\n" + code + "; " + stores[resultName.FindStringSubmatch(";" + code)[1]] + "; add.u64 %at, %at, 8;"
	}
	k, got := build(t, module+"}"), make([]uint64, len(answers))
	if k.admit(3, 65) != 0 || k.admit(3, 64) == 0 {
		t.Error("the bound of 64 threads does not hold")
	}
	k.run(unsafe.Pointer(&got[0]))
	for i, a := range answers {
		if got[i] != a.want {
			t.Errorf("%s gives %#x, want %#x", a.code, got[i], a.want)
		}
	}
}

func TestEveryRowCompiles(t *testing.T) {
	var body strings.Builder
	for _, r := range rows {
		for name := range strings.FieldsSeq(r.names) {
			types := strings.Fields(r.types)
			fmt.Fprintf(&body, "%s.%s %%x%s;\n", name, types[len(types)-1], strings.Repeat(", %x", len(r.signature)-1))
		}
	}
	build(t, preamble+".entry k() { .reg .b64 %x;\n"+body.String()+"}")
}

func TestWhatIsUnknownIsRefusedByName(t *testing.T) {
	for code, want := range map[string]string{
		"shfl.sync.bfly.b32 %r, %r, 1, 31, -1;": "line 5: unknown instruction shfl.sync.bfly.b32",
		"add.oddly.s32 %r, 1, 2;":               "unknown instruction add.oddly.s32",
		"add.f16 %r, %r, %r;":                   "unknown instruction add.f16",
		"mul.lo.sat.s32 %r, 1, 2;":              "unknown instruction mul.lo.sat.s32",
		"cvt.s32.f32 %r, %r;":                   "unknown instruction cvt.s32.f32",
		"ld.acquire.gpu.u32 %r, [0];":           "unknown instruction ld.acquire.gpu.u32",
		"min.f32 %r, %r, %r, %r;":               "min.f32 has 4 operands, not 3",
		"mov.u32 %r, %laneid;":                  "unknown name %laneid",
		"add.f32 %r, %r, 1.5;":                  "unknown constant 1.5",
		"bar.sync 1, 64;":                       "the only barrier is 0",
		".local .b8 x[4]; mov.u32 %r, x;":       "the address of x needs 64 bits",
		".branchtargets a, b;":                  "unknown directive .branchtargets",
		"} .extern .func vprintf();":            "vprintf",
		"{":                                     "ends early",
	} {
		if _, err := translate(preamble + ".entry k() { .reg .b32 %r;\n" + code + "\n}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", code, err, want)
		}
	}
	if _, err := translate("\x7fELF"); err == nil || !strings.Contains(err.Error(), "not PTX") {
		t.Errorf("a cubin gives %v", err)
	}
}
