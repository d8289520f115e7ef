package servertest

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// confine makes cmd die with this process, even after a panic or a timeout, and
// hands it and its folder to another account if the engine refuses root.
func confine(cmd *exec.Cmd, engine *Engine) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: engine.crash}
	if engine.account == "" || os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup(engine.account)
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(cmd.Dir, uid, gid)
}
