//go:build !linux

package vm

func preferHugePages[T Float]([]T) {}
