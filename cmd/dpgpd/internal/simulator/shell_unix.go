//go:build unix

package simulator

import (
	"context"
	"os/exec"
	"syscall"
)

// shell gives the command a process group of its own, so that cancelling it ends its children too.
func shell(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}
