// Package kernels prints lane programs as CUDA source.
//
// Nothing in it is for users. Its names are exported for the rest of this module, take internal
// types, and may change or go in any release, as may the source that it prints. To run a problem
// of your own on these kernels, state it with package envs and open a backend with package backend.
package kernels
