package simulator

import (
	"context"
	"os/exec"
	"strconv"
	"syscall"
)

// shell passes the line as typed, since cmd.exe does not read Go's quoting. Cancelling ends its children too.
func shell(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "cmd.exe")
	command.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	command.Cancel = func() error {
		return exec.CommandContext(context.WithoutCancel(ctx), "taskkill", "/t", "/f", "/pid", strconv.Itoa(command.Process.Pid)).Run()
	}
	return command
}
