package servertest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// patience is how long a loaded machine may take over what should be prompt.
const patience = 30 * time.Second

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// command runs in the server's folder, with an environment that can neither
// configure the server nor translate its log.
func (s *Server) command(program string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	return cmd, confine(cmd, s.engine)
}

// launch starts cmd and waits until it logs ready.
func launch(cmd *exec.Cmd, ready string, crash os.Signal) (*process, error) {
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log

	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The signal that follows the parent's death follows that of the thread.
		runtime.LockOSThread()
		defer close(p.exited)
		started <- cmd.Start()
		_ = cmd.Wait() // the log says more than the status
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := p.await(log.Name(), ready); err != nil {
		p.end(crash)
		return nil, err
	}
	return p, nil
}

func (p *process) await(logPath, ready string) error {
	for timeout, failure := time.After(patience), ""; ; {
		log, err := os.ReadFile(logPath)
		switch {
		case failure != "":
			return fmt.Errorf("%s %s:\n%s", p.cmd.Path, failure, log)
		case err != nil || bytes.Contains(log, []byte(ready)):
			return err
		}
		select {
		case <-p.exited:
			failure = "exited"
		case <-timeout:
			failure = "did not get ready"
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (p *process) end(signal os.Signal) {
	if p.cmd.Process.Signal(signal) == nil {
		select {
		case <-p.exited:
		case <-time.After(patience):
		}
	}
	_ = p.cmd.Process.Kill() // fails only if it is gone
	<-p.exited
}
