package servertest

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// setChildAttributes makes cmd die with this process, even after a panic or a timeout. If the
// engine refuses root, it runs cmd under another account, and gives that the folder and the TLS keys.
func setChildAttributes(cmd *exec.Cmd, engine *Engine) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: engine.crashSignal}
	if engine.account == "" || os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup(engine.account)
	if err != nil {
		return err
	}
	uid, err := strconv.Atoi(account.Uid)
	if err != nil {
		return err
	}
	gid, err := strconv.Atoi(account.Gid)
	if err != nil {
		return err
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	keys, _ := filepath.Glob(filepath.Join(cmd.Dir, "*.pem")) // the pattern is well formed
	for _, path := range append(keys, cmd.Dir) {
		if err := os.Chown(path, uid, gid); err != nil {
			return err
		}
	}
	return nil
}
