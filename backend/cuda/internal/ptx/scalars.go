//go:build gpu

package main

import (
	"fmt"
	"strconv"
	"strings"
)

// scalar is one of PTX's types, such as "s32". runtime.h gives each a C type of the same name.
type scalar string

var scalarBits = map[scalar]int{
	"pred": 1, "f32": 32, "f64": 64,
	"b8": 8, "b16": 16, "b32": 32, "b64": 64,
	"u8": 8, "u16": 16, "u32": 32, "u64": 64,
	"s8": 8, "s16": 16, "s32": 32, "s64": 64,
}

func (s scalar) known() bool  { return s.bits() > 0 }
func (s scalar) bits() int    { return scalarBits[s] }
func (s scalar) float() bool  { return s[0] == 'f' }
func (s scalar) signed() bool { return s[0] == 's' }

func (s scalar) unsigned() scalar { return scalar(fmt.Sprint("u", max(s.bits(), 8))) }

func (s scalar) wide() scalar {
	if s.signed() {
		return scalar(fmt.Sprint("s", 2*s.bits()))
	}
	return scalar(fmt.Sprint("u", max(2*s.bits(), 8)))
}

// held is the type that carries a value between instructions. Floats travel as bits, which keeps a NaN's.
func (s scalar) held() scalar {
	if s.float() {
		return s.unsigned()
	}
	return s
}

// literal gives a constant's bits in C. A float must be in hexadecimal and of the type's width, as NVRTC prints it.
func (s scalar) literal(text string) (string, bool) {
	digits, negative := strings.CutPrefix(strings.TrimSuffix(strings.ToLower(text), "u"), "-")
	if prefix := map[int]string{32: "0f", 64: "0d"}[s.bits()]; prefix != "" && strings.HasPrefix(digits, prefix) {
		bits, err := strconv.ParseUint(digits[2:], 16, 64)
		return fmt.Sprintf("%#xull", bits), err == nil && !negative && len(digits) == 2+s.bits()/4
	}
	bits, err := strconv.ParseUint(digits, 0, 64)
	if negative {
		bits = -bits
	}
	return fmt.Sprintf("%#xull", bits), err == nil && !s.float()
}
