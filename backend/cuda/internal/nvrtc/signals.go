//go:build gpu

package nvrtc

/*
#include <signal.h>

static __thread int shielded;

static void shield(int on) { shielded = on; }

// The program's own signal comes before the C library's, for every library that it loads.
// ssignal is another name for the C library's.
void (*signal(int number, void (*handler)(int)))(int) { return shielded ? SIG_DFL : ssignal(number, handler); }
*/
import "C"

import "runtime"

// keepingSignals makes a call that cannot change how signals are handled. During its first compile
// NVRTC would take SIGINT and SIGTERM, and exit 4 on either; then it would put Go's handlers back
// without SA_ONSTACK, so that a later signal could crash the program.
func keepingSignals(call func() int32) int32 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.shield(1)
	defer C.shield(0)
	return call()
}
