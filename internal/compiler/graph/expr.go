package graph

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Expr is a scalar, a vector or a matrix. Size 1 is a scalar.
//
// Wherever a method takes an operand of type any, it takes an Expr, a float64, an int, a
// []float64 or a [][]float64. A faulty expression passes its error on to all that use it.
type Expr struct {
	node *node
	cols int // of a matrix, stored by rows; 0 for a vector
	run  *run
	err  error
}

func (x Expr) expr() Expr { return x }

// Fail is an expression that carries an error.
func Fail(err error) Expr { return Expr{err: err} }

func failf(format string, args ...any) Expr { return Fail(fmt.Errorf(format, args...)) }

// Err is the first fault met while building the expression.
func (x Expr) Err() error {
	if x.err == nil && x.node == nil {
		return errors.New("the expression is empty")
	}
	return x.err
}

// Size is the number of elements, and 0 for a faulty expression.
func (x Expr) Size() int {
	if x.node == nil {
		return 0
	}
	return x.node.size
}

func constant(values []float64) Expr {
	if err := checkConstantSize(len(values)); err != nil {
		return Fail(err)
	}
	return Expr{node: &node{values: values, size: len(values)}, run: runOf(values)}
}

// checkConstantSize lets a constant be a whole table: it joins no graph until a part of it is read.
func checkConstantSize(size int) error { return checkSizeWithin(size, lane.MaxTable) }

// Vector is a constant.
func Vector(values ...float64) Expr { return constant(slices.Clone(values)) }

// SharedVector is Vector without the copy, for values that nothing will change.
func SharedVector(values []float64) Expr { return constant(values) }

// Of converts an operand.
func Of(operand any) Expr {
	switch v := operand.(type) {
	case interface{ expr() Expr }:
		if pointer := reflect.ValueOf(v); pointer.Kind() == reflect.Pointer && pointer.IsNil() {
			return failf("a nil %T is not an expression", v)
		}
		if err := v.expr().Err(); err != nil {
			return Fail(err)
		}
		return v.expr()
	case float64:
		return Vector(v)
	case int:
		return Vector(float64(v))
	case []float64:
		return Vector(v...)
	case [][]float64:
		rows := make([]Expr, len(v))
		for i, row := range v {
			rows[i] = Vector(row...)
		}
		return Stack(rows...)
	default:
		return failf("a %T is not a number, a list of numbers or an expression", operand)
	}
}

// Values returns the elements of a constant, not to be changed, and false for anything else.
func Values(x Expr) ([]float64, bool) {
	if x.node == nil || x.node.graph != nil {
		return nil, false
	}
	return x.node.values, true
}

// Columns is the width of a matrix, and 0 for a scalar or a vector.
func Columns(x Expr) int { return x.cols }

// Describe words a shape for messages.
func Describe(x Expr) string {
	switch {
	case x.cols > 0:
		return fmt.Sprintf("a %d×%d matrix", x.Size()/x.cols, x.cols)
	case x.Size() == 1:
		return "a scalar"
	default:
		return fmt.Sprintf("a vector of %d", x.Size())
	}
}

func firstErr(exprs ...Expr) error {
	for _, x := range exprs {
		if err := x.Err(); err != nil {
			return err
		}
	}
	return nil
}
