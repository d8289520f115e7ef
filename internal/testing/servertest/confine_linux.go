package servertest

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// confine makes cmd die with this process, even after a panic or a timeout, and
// hands it, its folder and its keys to another account if the engine refuses root.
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
	keys, _ := filepath.Glob(filepath.Join(cmd.Dir, "*.pem")) // the pattern is well formed
	for _, path := range append(keys, cmd.Dir) {
		err = errors.Join(err, os.Chown(path, uid, gid))
	}
	return err
}
